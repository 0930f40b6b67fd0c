/** A typed answer's JSON as Markdown, as in typed/showing.py: a chat file holds only JSON, and needs no kernel. */
import type { ReplyRecord, Step } from '../protocol';

/** A leaf is its text. Parsed as it stands, a long number would be rounded and a key such as "2" would move. */
type Value = string | Value[] | { [name: string]: Value };

const [MOST_LINES, MOST_COLUMNS, DEEPEST] = [200, 12, 8];
const ANSWER = /^(?:[^\n{[`~]*\n\s*)?(?:(`{3,}|~{3,})[ \t]*(?:json)?[ \t\r]*\n([^]*)\n\s*\1|([^]*))$/i;
const LEAF = /"(?:[^"\\]|\\.)*"|[\w.+-]+/g;
const MARKUP = /[\\`*_[\]<>|$&~#]|^[-+=]|(?<=\d)[.)](?= |$)/g;
const [STRING, BARE] = ['s', 'b'];

/** `record` is that of the last step. */
export function withTyped(steps: Step[], { schema, stop, rejected }: ReplyRecord): Step[] {
  const last = steps.at(-1);
  if (!last || !(rejected || (schema && stop === 'end'))) {
    return steps;
  }
  return [...steps.slice(0, -1), { ...last, ...(rejected ? { rejected: true } : { shown: typedMarkdown(last.text) }) }];
}

/** Undefined for a text that holds no JSON. */
export function typedMarkdown(text: string): string | undefined {
  const [, , fenced, plain] = ANSWER.exec(text.trim())!;
  let data: Value;
  try {
    JSON.parse(fenced ?? plain);
    const marked = (leaf: string) => (leaf[0] === '"' ? `"${STRING}${leaf.slice(1)}` : `"${BARE}${leaf}"`);
    data = JSON.parse((fenced ?? plain).replace(LEAF, marked)) as Value;
  } catch {
    return undefined;
  }
  const all = lines(isObject(data) && Object.keys(data).join() === `${STRING}value` ? data[`${STRING}value`] : data);
  const more = all.length > MOST_LINES ? ['', `… and ${(all.length - MOST_LINES).toLocaleString('en')} more rows`] : [];
  return [...all.slice(0, MOST_LINES), ...more].join('\n');
}

function lines(data: Value): string[] {
  if (typeof data === 'string' || !Object.keys(data).length) {
    return [cell(data)];
  }
  if (isRecord(data)) {
    return table([`${STRING}field`, `${STRING}value`], Object.entries(data));
  }
  if (Array.isArray(data) && data.every(isRecord)) {
    const names = [...new Set(data.flatMap(row => Object.keys(row)))];
    if (names.length && names.length <= MOST_COLUMNS) {
      const rows = data.map(row => names.map(name => row[name] ?? STRING));
      return table(names, rows);
    }
  }
  return tree(data, 0);
}

function table(names: string[], rows: Value[][]): string[] {
  const [head, ...body] = [names, ...rows].map(row => `| ${row.map(cell).join(' | ')} |`);
  return [head, `${'|:--'.repeat(names.length)}|`, ...body];
}

function tree(data: Value, depth: number): string[] {
  return Object.entries(data).flatMap(([name, value]: [string, Value], at) => {
    const start = `${'  '.repeat(depth)}- `;
    const label = `**${isObject(data) ? cell(name) || '&#160;' : at + 1}**`;
    if (isFlat(value) || depth === DEEPEST) {
      return [isObject(data) ? `${start}${label}: ${cell(value)}` : start + cell(value)];
    }
    return [start + label, ...tree(value, depth + 1)];
  });
}

function isObject(value: Value): value is Record<string, Value> {
  return typeof value !== 'string' && !Array.isArray(value);
}

function isRecord(value: Value): value is Record<string, Value> {
  return isObject(value) && Object.values(value).every(isFlat);
}

function isFlat(value: Value): boolean {
  return isObject(value) ? !Object.keys(value).length : [value].flat().every(item => typeof item === 'string');
}

function cell(value: Value): string {
  if (Array.isArray(value) && value.length && isFlat(value)) {
    return value.map(cell).join(', ');
  }
  const text = (typeof value === 'string' ? value.slice(1) : json(value)).trim().replace(/\s+/g, ' ');
  return text.replace(/\p{C}/gu, escaped).replace(MARKUP, mark => `&#${mark.charCodeAt(0)};`);
}

function json(value: Value): string {
  if (typeof value === 'string') {
    return value[0] === STRING ? JSON.stringify(value.slice(1)) : value.slice(1);
  }
  const items = Object.entries(value).map(([name, item]) => (isObject(value) ? `${json(name)}: ` : '') + json(item));
  return isObject(value) ? `{${items.join(', ')}}` : `[${items.join(', ')}]`;
}

function escaped(hidden: string): string {
  const code = hidden.codePointAt(0)!;
  const [letter, digits] = code < 0x100 ? ['x', 2] : code < 0x10000 ? ['u', 4] : ['U', 8];
  return `\\${letter}${code.toString(16).padStart(digits, '0')}`;
}
