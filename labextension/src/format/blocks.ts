/** Cuts a file into blocks and joins them again. `join(split(text))` is `text`, for any text. */
import {
  escape,
  isBlank,
  linesOf,
  marker,
  markerRole,
  newlineOf,
  RESERVED,
  type Role,
  THINKING_END,
  THINKING_START,
  unescapeLine,
  withoutLineEnd
} from './lines';
import { showTheSame } from './python';
import { escapeSections, readSections } from './sections';

export type BlockRecord = Record<string, unknown>;

export interface Content {
  role: Role;
  text: string;
  thinking: string;
  record: BlockRecord;
}

export interface Block extends Content {
  /** The marker line and the body, as they stand in the file. */
  source: string;
  /** Reserved lines that mean nothing. They are not content, and an edit keeps them. */
  damaged: string[];
}

export interface Chat {
  /** Everything above the first marker, a byte order mark included. */
  preamble: string;
  blocks: Block[];
}

export const BOM = '\ufeff';

export function split(text: string): Chat {
  const bom = text.startsWith(BOM) ? BOM : '';
  const groups: string[][] = [[]];
  for (const line of linesOf(text.slice(bom.length))) {
    if (line.startsWith('#') && markerRole(withoutLineEnd(line))) {
      groups.push([]);
    }
    groups[groups.length - 1].push(line);
  }
  return { preamble: bom + groups[0].join(''), blocks: groups.slice(1).map(readBlock) };
}

export function join(chat: Chat): string {
  return chat.preamble + chat.blocks.map(block => block.source).join('');
}

function readBlock(lines: string[]): Block {
  const role = markerRole(withoutLineEnd(lines[0]))!;
  const body = lines.slice(1).map(withoutLineEnd);
  // A body with a reserved line was written here. Any other may have the sections and escapes of VS Code's.
  const isOurs = body.some(line => line.startsWith(RESERVED));
  const { said: text, thoughts } = readSections(isOurs ? [] : body, role === 'assistant');
  const damaged: string[] = [];
  let record: BlockRecord = {};
  let into = text;
  for (const line of isOurs ? body : []) {
    if (!line.startsWith(RESERVED)) {
      into.push(line);
    } else if (line.trimEnd() === THINKING_START) {
      thoughts.push((into = []));
    } else if (line.trimEnd() === THINKING_END) {
      into = text;
    } else {
      const more = readRecord(line);
      record = { ...record, ...more };
      damaged.push(...(more ? [] : [line]));
    }
  }
  const content = (part: string[]) => trimmed(part.map(unescapeLine));
  const thinking = thoughts.map(content).filter(Boolean).join('\n\n');
  return { role, text: content(text), thinking, record, damaged, source: lines.join('') };
}

function trimmed(lines: string[]): string {
  const filled = (line: string) => !isBlank(line);
  return lines.slice(Math.max(lines.findIndex(filled), 0), lines.findLastIndex(filled) + 1).join('\n');
}

/** A text as a block would give it back: LF line ends, and no blank lines around it. */
export function normalise(text: string): string {
  return trimmed(text.split(/\r\n|\r|\n/));
}

function readRecord(line: string): BlockRecord | null {
  const json = /^<!-- chatmd\s*(\{.*\})\s*-->\s*$/s.exec(line)?.[1];
  try {
    return json ? (JSON.parse(json) as BlockRecord) : null;
  } catch {
    return null;
  }
}

function spaced(value: unknown): string {
  if (Array.isArray(value)) {
    return `[${value.map(spaced).join(', ')}]`;
  }
  if (value && typeof value === 'object') {
    const entries = Object.entries(value).filter(([, item]) => item !== undefined);
    return `{${entries.map(([key, item]) => `${JSON.stringify(key)}: ${spaced(item)}`).join(', ')}}`;
  }
  return JSON.stringify(value ?? null);
}

export function recordLine(record: BlockRecord): string {
  // ">" would end the comment, and some editors end a line at the others.
  const escaped = (unsafe: string) => `\\u${unsafe.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return `${RESERVED} ${spaced(record).replace(/[>\x85\u2028\u2029]/g, escaped)} -->`;
}

/** Outputs keep the file's spelling while they show the same, so that running a cell again makes no reply stale. */
export function sameContent(a: Content, b: Content): boolean {
  const sameRecord = JSON.stringify(a.record) === JSON.stringify(b.record);
  const sameText = a.role === 'python_output' ? showTheSame(a.text, b.text) : a.text === b.text;
  return a.role === b.role && sameText && a.thinking === b.thinking && sameRecord;
}

/** The source of a block. One that was `earlier` keeps its marker's spelling and the blank lines around its body. */
export function writeBlock(content: Content, newline: string, earlier?: Block): string {
  if (earlier && sameContent(content, earlier)) {
    return earlier.source;
  }
  const isBare = !content.thinking && !earlier?.damaged.length && !Object.keys(content.record).length;
  const text = isBare ? escapeSections(escape(content.text), content.role === 'assistant') : escape(content.text);
  const body = [
    ...(content.thinking ? [THINKING_START, escape(content.thinking), THINKING_END] : []),
    ...(text ? [text] : []),
    ...(earlier?.damaged ?? []),
    ...(Object.keys(content.record).length ? [recordLine(content.record)] : [])
  ]
    .map(part => `${part}\n`.replaceAll('\n', newline))
    .join('');
  if (!earlier) {
    return marker(content.role) + newline + body;
  }
  const [head, ...lines] = linesOf(earlier.source);
  const first = lines.findIndex(line => !isBlank(line));
  const before = lines.slice(0, Math.max(first, 0)).join('');
  const after = lines.slice(lines.findLastIndex(line => !isBlank(line)) + 1).join('');
  const opening = earlier.role === content.role ? withoutLineEnd(head) : marker(content.role);
  return opening + (head === withoutLineEnd(head) ? newline : newlineOf(head)) + before + body + after;
}

/** What must follow `source` before another block: a line end, and a blank line if `apart`. */
export function gapAfter(source: string, newline: string, apart: boolean): string {
  if (source === '' || source === BOM) {
    return '';
  }
  const last = withoutLineEnd(source);
  const end = last === source ? newline : '';
  const blank = isBlank(last.slice(Math.max(last.lastIndexOf('\n'), last.lastIndexOf('\r')) + 1));
  return end + (apart && !blank ? newline : '');
}
