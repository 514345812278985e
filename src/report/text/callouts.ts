import { formatRef } from '../../model/objects.ts';
import type { CalloutState } from '../../model/probe-result.ts';
import type { CalloutStatus, Report } from '../../model/report.ts';
import { formatOwner } from '../verdict.ts';
import { labelled, marked, type TextStyle, type Tone } from './style.ts';

const MARKS: Record<CalloutState, [Tone, string]> = {
  answering: ['green', '✓'],
  failing: ['red', '✗'],
  unknown: ['yellow', '?'],
};

function renderCallout(callout: CalloutStatus, style: TextStyle): string[] {
  const { object, webhook, state, why, latencyMs, owner, certificateExpires } = callout;
  return [
    ...marked(style, ...MARKS[state], webhook ? `${webhook}  in ${formatRef(object)}` : formatRef(object)),
    ...labelled(style, 'State', [`${state}: ${why}`]),
    ...labelled(style, 'Handles', callout.intercepts.length > 0 ? callout.intercepts : ['nothing: it has no rules']),
    ...labelled(style, 'Policy', [callout.failurePolicy]),
    ...labelled(style, 'Owner', [owner ? formatOwner(owner) : 'none found']),
    ...labelled(style, 'Backend', [callout.backend]),
    ...labelled(style, 'Expires', [certificateExpires ?? 'certificate not seen']),
    ...labelled(style, 'Latency', [latencyMs === undefined ? 'not measured' : `${Math.round(latencyMs)} ms`]),
  ];
}

/** The inventory that `-v` adds. */
export function calloutsSection({ callouts = [] }: Report, style: TextStyle): string[] {
  return style.verbose ? callouts.flatMap((callout) => renderCallout(callout, style)) : [];
}
