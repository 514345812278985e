import { expect, it } from 'vitest';
import { renderHtml } from './html/page.ts';
import { renderMarkdown } from './markdown.ts';
import { renderText } from './text/text.ts';

const repair = {
  id: '1',
  object: { group: '', kind: 'Service', name: 'hook' },
  action: 'repoint',
  state: 'planned',
  summary: 'Point it at port 444',
  causes: ['The Service has no port 443'],
  diff: ['- port: 443', '+ port: 444'],
  notes: ['It may be reverted'],
  patch: 'kind: Service',
};

it.each([
  ['text', (report) => renderText(report, { colour: false, verbose: false, width: 200 })],
  ['Markdown', (report) => renderMarkdown(report, false)],
  ['HTML', renderHtml],
])('shows the whole of a repair in %s, and never advises failing open for good', (_, render) => {
  const shown = (action) =>
    render({ command: 'fix', findings: [], unknown: [], repairs: [{ ...repair, action }] } as any);
  for (const part of [
    repair.summary,
    ...repair.causes,
    ...repair.diff,
    ...repair.notes,
    repair.patch,
    'Commit this patch',
  ])
    expect(shown('repoint')).toContain(part);
  expect(shown('fail-open')).toContain('for the outage only');
});
