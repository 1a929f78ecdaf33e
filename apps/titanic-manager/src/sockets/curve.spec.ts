import { Child, describeWith, PYZMQ, until } from '@evenkeel/testing';
import { curveKeyPair } from 'zeromq';
import { TestManager } from '../testing/manager.fixture';
import { Python } from '../testing/python.fixture';

describeWith(PYZMQ, 'CURVE', () => {
  test('lets in only the listed keys, on every socket', async () => {
    const keygen = Child.ofBin('titanic-manager', ['keygen']);
    expect(await keygen.exited).toBe(0);
    const [server, listed, stranger] = [JSON.parse(keygen.stdout), curveKeyPair(), curveKeyPair()];
    const manager = await TestManager.start(
      `--curve-secret-key=${server.secretKey}`,
      `--curve-allow=${listed.publicKey}`,
    );
    const curve = (keys) => ({ serverKey: server.publicKey, ...keys });
    const python = new Python();
    const push = (keys, flow) => {
      const options = keys && {
        CURVE_SERVERKEY: server.publicKey,
        CURVE_PUBLICKEY: keys.publicKey,
        CURVE_SECRETKEY: keys.secretKey,
      };
      python.open('PUSH', manager.at.intake, { options }).send(`${flow}~~~~do~1~`);
    };

    push(stranger, 'stranger');
    push(undefined, 'keyless');
    await until(() => manager.service.logged('key refused')[0]?.publicKey === stranger.publicKey);
    for (const options of [{ curve: curve(stranger) }, {}]) {
      await expect(manager.client({ ...options, confirmTimeoutMs: 500 }).send('refused', 'x')).rejects.toMatchObject({
        code: 'timeout',
      });
    }

    push(listed, 'listed');
    manager.worker('echo', ({ body }) => body, { curve: curve(listed) });
    expect(String((await manager.client({ curve: curve(listed) }).request('echo', 'secret')).body)).toBe('secret');
    await manager.lane('listed', { pending: 1 });
    expect((await manager.json('/services')).map(({ name }) => name)).toEqual(['listed', 'echo']);
    expect(await manager.service.stop()).toBe(0);
    expect(manager.service.stderr).not.toContain(server.secretKey);
  });
});
