// All that the rules learn from a container's command, arguments and variables. A saved snapshot has it in their place.
import { cached } from './groups.ts';
import type { Container, ContainerFacts } from './pod-spec.ts';
import { parseImage } from './versions.ts';

const TUNNEL_FLAG = /(^|\s)--?proxy-server-host(=|\s|$)/;
const CHAINING_SWITCH = /CHAIN(ED|ING)/;
// Chaining to portmap is the other way round.
const CHAINING_FLAG = /(^|\s)--[\w-]{0,40}chain(ed|ing)[\w-]{0,40}=(?!none|false|portmap)\w/;
const BUNDLE_ARGUMENT = /--?webhook-?(config[a-z]{0,7}-?)?name|webhookconfiguration|caBundle/i;

/** The last part of a program's path or of an image's repository. */
export function programIn(path: string | undefined): string | undefined {
  return path === undefined ? undefined : parseImage(path).repository.split('/').at(-1);
}

function derive({ command = [], args = [], env = [] }: Container): ContainerFacts {
  const line = [...command, ...args];
  return {
    program: programIn(command[0]),
    words: [...line, ...env.map(({ value }) => value ?? '')].flatMap((text) => text.split(/[=,.:\s]/)),
    dialsTunnel: line.some((text) => TUNNEL_FLAG.test(text)),
    writesBundle: line.some((text) => BUNDLE_ARGUMENT.test(text)),
    isChained:
      line.some((text) => CHAINING_FLAG.test(text)) ||
      env.some(({ name, value }) => CHAINING_SWITCH.test(name) && value === 'true'),
  };
}

const derived = new WeakMap<Container, ContainerFacts>();

export function containerFactsOf(container: Container): ContainerFacts {
  return container.facts ?? cached(derived, container, () => derive(container));
}
