import { printable } from '../text/style.ts';

/** Markup that is safe to emit. Any other value that goes into a template is escaped. */
export class Markup {
  readonly source: string;

  constructor(source: string) {
    this.source = source;
  }
}

type Content = Markup | string | number | false | undefined | readonly Content[];

function toSource(content: Content): string {
  if (content instanceof Markup) return content.source;
  if (content === false || content === undefined) return '';
  if (typeof content === 'object') return content.map(toSource).join('');
  return printable(String(content)).replace(/[&<>"']/g, (sign) => `&#${sign.charCodeAt(0)};`);
}

export function html(template: TemplateStringsArray, ...contents: Content[]): Markup {
  return new Markup(template.map((text, index) => text + toSource(contents[index])).join(''));
}
