import { expect, it } from 'vitest';
import { runProduct, runProductJson } from '../support/product.ts';

const ERROR =
  'failed calling webhook "hook.example.com": failed to call webhook: Post "https://hook.policy.svc:443/?timeout=10s": no endpoints available for service "hook"';

it('ranks the candidates where no cluster is configured, and gives the next command', async () => {
  const { code, stdout } = await runProduct(['explain', ERROR]);
  expect(code).toBe(0);
  expect(stdout).toMatch(/Suspects +backend-unavailable, restart-deadlock/);
  expect(stdout).toContain('webhook-doctor scan -n policy');
  expect(stdout).toContain('no cluster is configured');
});

it('counts repeats on standard input', async () => {
  const { json } = await runProductJson(['explain', '--offline'], { input: `${ERROR}\n`.repeat(5000) });
  expect(json).toMatchObject({ unknown: [], symptoms: [{ text: ERROR, webhook: 'hook.example.com', count: 5000 }] });
});

it('says that it does not recognise a text', async () => {
  const { code, json } = await runProductJson(['explain', '--fail-on', 'unknown', 'the disk is full']);
  expect(code).toBe(1);
  expect(json).toMatchObject({ symptoms: [], findings: [], unknown: [{ what: 'what the text means' }] });
});

it('does not take the path of a log for the log', async () => {
  expect(await runProduct(['explain', process.execPath])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('--filename'),
  });
});

it('refuses an empty input and a file that does not exist', async () => {
  expect(await runProduct(['explain'], { input: '\n' })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('nothing to explain'),
  });
  expect(await runProduct(['explain', '-f', 'absent.log'])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('absent.log'),
  });
});

it.each([
  ['little-endian', Buffer.from(`\uFEFF${ERROR}\r\n`.repeat(2000), 'utf16le')],
  ['big-endian', Buffer.from(`\uFEFF${ERROR}\r\n`.repeat(2000), 'utf16le').swap16()],
])('reads %s UTF-16, as PowerShell saves it', async (_, input) => {
  const { json } = await runProductJson(['explain', '--offline'], { input });
  expect(json).toMatchObject({ symptoms: [{ webhook: 'hook.example.com', count: 2000 }] });
});
