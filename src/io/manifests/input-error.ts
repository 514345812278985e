import { UserError } from '../../model/errors.ts';
import type { Location } from '../../model/objects.ts';

/** An error at one line of the input. It never quotes a value, which could be a Secret's. */
export class InputError extends UserError {
  readonly location: Location;
  /** Without the guess that the file is truncated, which a program's output never is. */
  readonly reason: string;

  constructor(location: Location, reason: string) {
    super(`${location.file}:${location.line}: ${reason}`);
    this.location = location;
    this.reason = reason.replace(TRUNCATED, '');
  }
}

/** The text is not YAML or JSON, so it may not be meant for Kubernetes at all. */
export class ParseError extends InputError {}

export const TRUNCATED = ' Is the file truncated?';
export const UNRENDERED = 'this is an unrendered template ({{ … }}). Give the chart folder, or render it first.';
