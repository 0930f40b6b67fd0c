/** Finds the tool calls in an assistant block, only to show them. What is sent to a model is read in the kernel. */
import type { Call, CallResult } from '../protocol';
import type { Content } from './blocks';
import { pieces } from './python';

const IMAGE = /^!\[[^\]]*\]\(((?:cmdassets\/|data:image\/)[^)]+)\)$/;
const VALUE = String.raw`(?:<!\[CDATA\[[^]*?\]\]>)+|[^]*?`;
const PARAM = String.raw`<param\s+name=["']([^"']*)["']\s*>\s*(${VALUE})\s*</param>`;
const BODY = String.raw`(?:<!\[CDATA\[[^]*?\]\]>|(?!<tool_call>|<!\[CDATA\[)[^])*?`;
const ELEMENT = String.raw`<tool_call>\s*<tool_name>([^<]*)</tool_name>(${BODY})</tool_call>`;
const CALL = new RegExp(String.raw`(\`{3,}[\w-]*\s*)?${ELEMENT}(\s*\`{3,}(?=\n|$))?`, 'g');

/** `results` counts the tool_execute blocks that follow: without a record, only calls with a result are calls. */
export function splitCalls(block: Content, results: number): { text: string; calls: Call[] } {
  const listed = block.record.calls;
  const count = Array.isArray(listed) ? listed.length : block.record.model ? 0 : results;
  const found = count ? [...block.text.matchAll(CALL)].slice(-count) : [];
  let text = block.text;
  for (const match of found.toReversed()) {
    const [whole, opening, , , closing] = match;
    const kept = opening && closing ? '' : (opening ?? closing ?? '');
    text = text.slice(0, match.index) + kept + text.slice(match.index + whole.length);
  }
  const calls = found.map(([, , name, body], index) => ({
    id: String(index),
    name: name.trim(),
    arguments: Object.fromEntries(
      [...body.matchAll(new RegExp(PARAM, 'g'))].map(([, key, value]) => [key, read(value)])
    )
  }));
  return { text: text.trimEnd(), calls };
}

function read(value: string): unknown {
  try {
    return JSON.parse(value);
  } catch {
    return value.replace(/<!\[CDATA\[([^]*?)\]\]>/g, '$1');
  }
}

/** What a tool_execute block says, without its wrapping. Its images are links into the chat's folder. */
export function readResult(body: string, error: boolean): CallResult {
  const start = body.indexOf('<tool_result>');
  const end = body.lastIndexOf('</tool_result>');
  const inner = start < 0 || end < start ? body : body.slice(start + '<tool_result>'.length, end);
  const parts = pieces(inner).map(({ info, text }) => ({ text, image: info === null && IMAGE.exec(text)?.[1] }));
  const text = parts.flatMap(part => (part.image ? [] : [part.text])).join('\n');
  return { text, images: parts.flatMap(part => part.image || []), error };
}
