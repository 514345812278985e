// The forms in which an error reaches a log, a ticket or a chat.
import { stringify } from 'yaml';

const json = (text: string) => JSON.stringify({ level: 'error', error: text, stack: 'main.go:1' });
const terminal = (text: string, width = 80) => text.replace(new RegExp(`.{${width}}(?=.)`, 'g'), '$&\n');
const chat = (text: string, width = 72) =>
  text.replace(new RegExp(`(.{1,${width}}|\\S+)(?: |$)`, 'gm'), '$1\n').replaceAll('\n\n', '\n');
const prefixed = (prefix: string, text: string) => text.replace(/^/gm, prefix);
const yaml = (type: any) => (text: string) =>
  stringify({ status: { message: text } }, { lineWidth: 60, defaultStringType: type, defaultKeyType: 'PLAIN' });

export const DISGUISES = {
  plain: (text: string) => text,
  json,
  'json twice': (text: string) => json(json(text)),
  'json from Go': (text: string) => json(text).replaceAll('>', '\\u003e'),
  'json in a terminal': (text: string) => terminal(json(text), 61),
  csv: (text: string) => `2025-01-01,error,"${text.replaceAll('"', '""')}"`,
  'plain yaml': yaml('PLAIN'),
  'folded yaml': yaml('BLOCK_FOLDED'),
  'double-quoted yaml': yaml('QUOTE_DOUBLE'),
  'yaml with continued lines': (text: string) => JSON.stringify(text).replace(/(.{40}\S*) /g, '$1\\\n    \\ '),
  terminal,
  chat,
  'quoted chat': (text: string) => prefixed('> ', chat(text)).replace(/"([^"]*)"/g, '“$1”'),
  windows: (text: string) => chat(text).replaceAll('\n', '\r\n'),
  html: (text: string) => text.replaceAll('"', '&quot;'),
  colour: (text: string) => `\u001b[1;31m${text.replaceAll('hook', '\u001b[01m\u001b[Khook\u001b[m\u001b[K')}\u001b[0m`,
  'colour in json': (text: string) => json(text.replaceAll('webhook', '\u001b[31mwebhook\u001b[0m')),
  'terraform in CI': (text: string) => prefixed('2025-01-01T10:00:00.1234567Z \u001b[31m│\u001b[0m ', chat(text)),
};
