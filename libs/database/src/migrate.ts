import { MigrationExecutor, type DataSource } from 'typeorm';

export async function migrate(source: DataSource): Promise<void> {
  const known = source.migrations.map((migration) => migration.name ?? migration.constructor.name);
  const executed = await new MigrationExecutor(source).getExecutedMigrations();
  if (executed.some(({ name }) => !known.includes(name))) {
    throw new Error('it was written by a later version of this service');
  }
  await source.runMigrations({ transaction: 'all' });
}
