import {
  CHROMIUM,
  describeWith,
  loneFlags,
  onCleanUp,
  programPath,
  SERVICES,
  startService,
  until,
} from '@evenkeel/testing';
import { chromium } from 'playwright-core';

const MARKUP = '<img src=x onerror=alert(1)>/&?';

describeWith(CHROMIUM, 'the status page', () => {
  let browser;

  beforeAll(async () => {
    browser = await chromium.launch({
      executablePath: programPath(CHROMIUM),
      args: ['--disable-gpu', '--disable-quic'],
    });
    onCleanUp(() => browser.close());
  });

  /** `troubles` gathers script errors, breaches of the policy, and calls that fail or go elsewhere. */
  async function open(service, options = {}) {
    const page = await browser.newPage(options);
    onCleanUp(() => page.close());
    const troubles = [];
    page.on('pageerror', (error) => troubles.push(error.message));
    page.on('console', (line) => line.text().startsWith('Failed to load') || troubles.push(line.text()));
    page.on('request', (request) => request.url().startsWith(service.url) || troubles.push(request.url()));
    page.on('response', (answer) => [400, 403, 404, 500].includes(answer.status()) && troubles.push(answer.url()));
    await page.goto(service.url);
    return { page, troubles };
  }

  const shows = (locator, text) => until(async () => (await locator.innerText()).includes(text));
  const region = (page, name) => page.getByRole('region', { name, exact: true });

  test.each(SERVICES)('of %s comes to life, fits a phone, and leads to its routes', async (name) => {
    const service = await startService(name, await loneFlags(name));
    const { page, troubles } = await open(service, { viewport: { width: 360, height: 700 } });
    await until(async () => (await page.locator('.tile.count strong').first().innerText()) !== '–');
    await until(async () => (await page.locator('.card.empty, .card tbody tr').count()) >= 2);
    await until(async () => (await page.locator('.tile.rate strong').first().innerText()) === '0/s');
    expect(await page.locator('.tile.count strong').allInnerTexts()).not.toContain('–');
    expect(await page.evaluate('document.documentElement.scrollWidth')).toBe(360);

    await page.getByRole('link', { name: 'API' }).click();
    await shows(region(page, 'Operations'), '/healthz');
    const { paths } = await service.json('/openapi.json');
    expect(new Set(await page.locator('.route h3 code').allInnerTexts())).toEqual(new Set(Object.keys(paths)));
    expect(troubles).toEqual([]);
  });

  test("asks for the token, then sends, pauses, resumes and replays, with users' text as text", async () => {
    const service = await startService('queue-processor', ['--api-token=s3cret', '--deliver=pull', '--max-attempts=1']);
    const post = (path, json) =>
      service.json(path, { method: 'POST', headers: { authorization: 'Bearer s3cret' }, body: JSON.stringify(json) });
    const { page, troubles } = await open(service);
    const enter = async (token) => {
      await page.getByLabel('API token').fill(token);
      await page.keyboard.press('Enter');
    };
    await enter('guess');
    await shows(page.getByRole('dialog'), 'The token is wrong.');
    await enter(' s3cret ');

    await page.getByRole('textbox', { name: 'Queue' }).fill(MARKUP);
    await page.getByRole('textbox', { name: 'Message' }).fill(MARKUP);
    await page.getByRole('button', { name: 'Send' }).click();
    await shows(region(page, 'Queues'), MARKUP);
    await page.getByRole('button', { name: 'Pause' }).click();
    await shows(region(page, 'Queues'), 'paused');
    await page.getByRole('button', { name: 'Resume' }).click();

    const [{ token }] = await post('/leases', {});
    await post('/leases/settle', [{ token, outcome: 'fail' }]);
    await shows(region(page, 'Dead letters').last(), MARKUP);
    await page.getByRole('button', { name: 'Replay', exact: true }).click();
    await shows(region(page, 'Dead letters').last(), 'No dead letters.');
    await shows(region(page, 'Queues'), MARKUP);

    expect(await page.locator('img').count()).toBe(0);
    expect(troubles).toEqual([]);
  });

  test('follows the colour scheme, and says when the service has gone', async () => {
    const service = await startService('queue-processor');
    const { page } = await open(service, { colorScheme: 'dark' });
    const brightness = async () =>
      Number(/\d+/.exec(await page.evaluate('getComputedStyle(document.body).background')));
    expect(await brightness()).toBeLessThan(50);
    await page.emulateMedia({ colorScheme: 'light' });
    expect(await brightness()).toBeGreaterThan(200);

    await service.stop();
    await shows(page.locator('.banner'), 'The service does not answer.');
  });
});
