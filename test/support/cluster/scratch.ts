import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/** The folder that this test run shares. A script outside vitest gets one of its own. */
export function runFolder(): string {
  if (!process.env.WEBHOOK_DOCTOR_TEST_RUN) {
    const folder = mkdtempSync(join(tmpdir(), 'wd-run-'));
    process.env.WEBHOOK_DOCTOR_TEST_RUN = folder;
    process.once('exit', () => rmSync(folder, { recursive: true, force: true }));
  }
  return process.env.WEBHOOK_DOCTOR_TEST_RUN;
}

/** A new empty folder that is removed when the test run ends. */
export function scratchFolder(): string {
  return mkdtempSync(join(runFolder(), 'scratch-'));
}
