import { productPath } from '../test/support/product.ts';
import { measure, program, type Target } from './measure.ts';

export async function startup(): Promise<Target[]> {
  const [node, help] = await measure(
    41,
    program('node -e 0', [process.execPath, '-e', '0']),
    program('--help', [process.execPath, await productPath(), '--help']),
  );
  return [{ what: '--help / node -e 0', value: help.wallMs / node.wallMs, most: 1.5 }];
}
