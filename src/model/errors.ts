import { type Remedy, remedyText } from './remedy.ts';

/** The job cannot be done, for a reason that the user can act on. It is printed without a stack trace, and exits 2. */
export class UserError extends Error {
  override readonly name: string = 'UserError';
  /** The message in parts, where it holds a command. */
  parts?: Remedy;

  constructor(message: Remedy, options?: ErrorOptions) {
    super(remedyText(message), options);
    if (typeof message !== 'string') this.parts = message;
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
