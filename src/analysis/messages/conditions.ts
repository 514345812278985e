// A status condition may name a fault in order to say that there is none. These patterns are for unwrapped text.

const REACH = 1500;
/** The types that are bad when True. Under any other, such as Available or Ready, False is the bad state. */
const FAULT_TYPE = /(?:Failure|Failed|Failing|Error|Warning|Degraded|Stalled|Unavailable|Remaining)$/;

/** A field of a condition in YAML, JSON, Go's map syntax or `kubectl describe`, and the dash that starts an item. */
const FIELD =
  /(?:^|([\n\r]- |[{[] ?[\n\r]?)|[\n\r, ])"?(type|status|reason|message|last ?[a-z]{5,10} ?time|observed ?generation)"? ?[:=] ?["']?(\w{0,80})/gi;
/** A row of `kubectl describe`'s table, or `TYPE=STATUS` from a template. */
const ROW = /^ ?(\w{1,80})["']?(?: |=|: ?)["']?(True|False|Unknown)\b/;

interface Condition {
  type?: string;
  status?: string;
}

interface Field {
  key: string;
  value: string;
  at: number;
  startsItem: boolean;
}

function fieldsIn(text: string): Field[] {
  return [...text.matchAll(FIELD)].map(({ 1: opener, 2: key = '', 3: value = '', index }) => ({
    key: key.toLowerCase(),
    value,
    at: index,
    startsItem: opener !== undefined,
  }));
}

/** The condition whose type or message holds this position. */
function conditionAround(text: string, position: number): Condition | undefined {
  const from = Math.max(position - REACH, 0);
  const fields = fieldsIn(text.slice(from, position + REACH));
  const own = fields.findLast(({ at }) => at < position - from);
  if (own?.key !== 'type' && own?.key !== 'message') return undefined;
  const lead = text.slice(from + own.at + 1, position);
  // A type is one word, and a message ends with its record or its object.
  if ((own.key === 'type' ? /[:=].*[\n\r,]/s : /\r|"[\n ]?\}/).test(lead)) return undefined;
  let item: Field[] = [];
  for (const field of fields) {
    // `kubectl describe` marks no item's start, but sorts its fields, so that the type comes last.
    const isAfterLast = item.at(-1)?.key === 'type' && item.some(({ key }) => key === 'status') && !item[0]?.startsItem;
    if (field.startsItem || isAfterLast || item.some(({ key }) => key === field.key)) {
      if (item.includes(own)) break;
      item = [];
    }
    // An object's own `status` holds the conditions, and is none of their fields.
    if (field.key !== 'status' || /^(?:True|False|Unknown)$/.test(field.value)) item.push(field);
  }
  const [type, status] = ['type', 'status'].map((name) => item.find(({ key }) => key === name)?.value);
  return { type, status };
}

function conditionInRow(text: string, position: number): Condition | undefined {
  const before = text.slice(Math.max(position - REACH, 0), position);
  const lineStart = position - before.length + Math.max(before.lastIndexOf('\n'), before.lastIndexOf('\r')) + 1;
  const [, type, status] =
    ROW.exec(text.slice(position, position + 100)) ?? ROW.exec(text.slice(lineStart, lineStart + 100)) ?? [];
  return type ? { type, status } : undefined;
}

/** Whether the text at this position belongs to a condition that says that its fault is absent. */
export function isInCalmCondition(text: string, position: number): boolean {
  // Most logs have no condition, and are spared the search.
  if (!text.slice(Math.max(position - REACH, 0), position + REACH).includes('False')) return false;
  const { type = '', status } = conditionInRow(text, position) ?? conditionAround(text, position) ?? {};
  return status === 'False' && FAULT_TYPE.test(type);
}
