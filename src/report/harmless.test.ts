import { describe, expect, it } from 'vitest';
import { formatEntry } from '../commands/guard/log.ts';
import { commandLine, kubectlOn, manifestSnippet, remedyText } from '../model/remedy.ts';
import type { Report } from '../model/report.ts';
import { harmless, harmlessText, withoutDirectives } from './harmless.ts';
import { renderHtml } from './html/page.ts';
import { renderJson } from './json.ts';
import { renderMarkdown } from './markdown.ts';
import { renderSarif } from './sarif.ts';
import { renderText } from './text/text.ts';

const TOKEN = '9f86d081884c7d659a2feaa0c55ad015';
const PIECES = [
  '\n',
  '\n',
  '\r',
  '\r\n',
  '\u2028',
  '\u0085',
  '\v',
  ' ',
  '  ',
  '\t',
  '\u001b[2K',
  '#',
  ':',
  '$',
  'Word. ',
  "'",
  '$ evil',
  '$\tevil',
  '::error::x',
  '##vso[task.x]',
  '##[error]',
  '##teamcity[x]',
  '```',
  '</pre>',
  ` https://u:${TOKEN}@h/v/${TOKEN} `,
];

function hostileText(seed: number): string {
  let state = seed;
  const next = () => {
    state = (state * 48_271) % 2_147_483_647;
    return state;
  };
  return Array.from({ length: 1 + (next() % 12) }, () => PIECES[next() % PIECES.length]).join('');
}

function reportWith(text: string): Report {
  const object = { group: '', kind: 'Service', name: text, namespace: text };
  const remedy = [`${text}:`, kubectlOn('edit', object), text, manifestSnippet(['a: b']), `Or ask ${text}`];
  const finding = { id: 'a', rule: 'port-mismatch', severity: 'error', active: true, cause: 'x', object, remedy };
  const words = { webhook: text, message: text, evidence: [text], blocks: [text], location: { file: text, line: 1 } };
  return {
    command: 'lint',
    subject: text,
    findings: [{ ...finding, ...words }] as any,
    unknown: [{ what: text, why: text }],
    summary: [text],
    changes: [{ object, action: 'create', why: text }],
    calls: [{ object, configuration: text, webhook: text, type: 'mutating', verdict: 'called', why: text }],
    symptoms: [{ text, candidates: [], count: 1, meaning: text, state: 'unknown', outcome: text, next: remedy }],
    repairs: [
      { id: 'a', object, action: 'x', state: 'planned', summary: text, causes: [text], diff: [text], notes: [text] },
    ],
  };
}

it('lets no text become a command, a directive or a leak, in any format', () => {
  for (let seed = 1; seed <= 300; seed++) {
    const text = hostileText(seed * 7919);
    const report = harmless(reportWith(text));
    const [plain, json, sarif, markdown, html] = [
      renderText(report, { colour: seed % 2 === 0, verbose: true, width: 30 + (seed % 60) }),
      renderJson(report),
      renderSarif(report, '1'),
      renderMarkdown(report, true),
      renderHtml(report),
    ].map(withoutDirectives);
    const log = formatEntry({ level: 'info', event: 'e', message: text, fields: { remedy: text } }, 0);
    const { remedy } = JSON.parse(json).findings[0];
    for (const output of [plain, json, sarif, markdown, html, log, remedy, harmlessText(text)]) {
      expect(output, JSON.stringify(text)).not.toMatch(/^\s*::|##\w*\[|^\s*\$ evil|[\r\v\u0085\u2028]/m);
      expect(output, JSON.stringify(text)).not.toContain(TOKEN);
    }
    expect(plain).not.toContain('\u001b[36mevil');
    expect(log.trimEnd()).not.toContain('\n');
    const copyable = [
      ...remedy.matchAll(/^(?:\$ | {2})(.*)/gm),
      ...markdown.matchAll(/^`{3,}(?:sh|yaml)\n(.*)/gm),
      ...html.matchAll(/<pre>(?=kubectl|a: b|evil)(.*)/g),
    ];
    expect(copyable.length).toBeGreaterThan(2);
    for (const [, line] of copyable) expect(line, JSON.stringify(text)).toMatch(/^(kubectl edit |a: b)/);
  }
});

describe('a remedy', () => {
  it('keeps its sentences, commands and manifests', () => {
    const remedy = [
      'Do this:',
      commandLine('kubectl', 'get'),
      'Or this.',
      'On EKS:',
      manifestSnippet(['a:', '  b: c']),
    ];
    expect(harmlessText(remedy)).toBe(remedyText(remedy));
  });

  it('offers nothing to copy that would write the mask', () => {
    const path = `/validate/${TOKEN}`;
    const remedy = [
      commandLine('kubectl', 'patch', '-p', `{"path":"${path}"}`),
      manifestSnippet(['a:', `  path: ${path}`]),
    ];
    const shown = harmless({ remedy, patch: `path: ${path}`, diff: [`- path: ${path}`] });
    expect(remedyText(shown.remedy) + shown.patch).not.toMatch(/kubectl|a:|validate/);
    expect(remedyText(shown.remedy)).toContain('holds a credential');
    expect(shown.diff).toEqual(['- path: /validate/REDACTED']);
  });
});
