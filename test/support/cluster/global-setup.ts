import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/** Gives the workers of one test run a folder to share, and removes it afterwards. */
export default function setup(): () => void {
  const folder = mkdtempSync(join(tmpdir(), 'wd-run-'));
  process.env.WEBHOOK_DOCTOR_TEST_RUN = folder;
  return () => rmSync(folder, { recursive: true, force: true });
}
