/** Finds the tool calls in an assistant block, only to show them. What is sent to a model is read in the kernel. */
import type { Call, CallResult, Step } from '../protocol';
import { type Content, normalise } from './blocks';
import { fenced, pieces } from './python';
import { servedSections } from './sections';

const IMAGE = /^!\[[^\]]*\]\(((?:cmdassets\/|data:image\/)[^)]+)\)$/;
const CDATA = String.raw`<!\[CDATA\[[^]*?\]\]>`;
const PARAM = new RegExp(String.raw`<(cmd:|)param\s+name=["']([^"']*)["']\s*>\s*((?:${CDATA})+|[^]*?)\s*</\1param>`, 'g');
const ID = String.raw`<cmd:tool_id>([^<]*)</cmd:tool_id>\s*`;
const element = (prefix: string, before: string, end: string) =>
  String.raw`<${prefix}tool_call>\s*${before}<${prefix}tool_name>([^<]*)</${prefix}tool_name>` +
  String.raw`((?:${CDATA}|(?!<${prefix}tool_call>|<!\[CDATA\[)[^])*?)${end}</${prefix}tool_call>`;
// Those of VS Code's newer releases may mention their closing tag in a value.
const ELEMENT = `${element('', '', '')}|${element('cmd:', `(?:${ID})?`, String.raw`(?<=>\s*|\n[ \t]*)`)}`;
const CALL = new RegExp(String.raw`(\`{3,}[\w-]*\s*)?(?:${ELEMENT})(\s*\`{3,}(?=\n|$))?`, 'g');
const LEADING_ID = new RegExp(String.raw`^\s*${ID}`);
const ENTITIES: Record<string, string> = { lt: '<', gt: '>', amp: '&', quot: '"', apos: "'" };

/** The result of a call that was running when its turn broke off. */
export const CUT_SHORT =
  'The call had begun when the kernel or the page stopped, so its outcome is unknown. Check before you repeat it.';

/** `id` is that of the call which a result of VS Code's says that it answers. */
export type Result = CallResult & { id?: string };

interface Found {
  match: RegExpMatchArray;
  call: Call;
}

/**
 * A block's steps: those that its server sections record, then its own. `results` are those of the tool_execute blocks
 * that follow. Without a record, only calls with a result are calls.
 */
export function stepsOf(block: Content, results: (Result | undefined)[]): Step[] {
  const { calls: listed, model } = block.record;
  const isOurs = Array.isArray(listed) || !!model;
  const { steps, rest } = isOurs ? { steps: [], rest: block.text } : splitServed(block.text);
  let found: Found[];
  if (isOurs) {
    found = Array.isArray(listed) && listed.length ? callsIn(rest).slice(-listed.length) : [];
    found.forEach(({ call }, at) => (call.result = results[at]));
  } else {
    found = results.length ? callsIn(rest) : [];
    const calls = found.map(one => one.call);
    const answered = new Set(answer(calls, results).values());
    found = found.filter(one => answered.has(one.call));
  }
  if (rest || !steps.length) {
    steps.push({ thinking: '', text: without(rest, found), calls: found.map(one => one.call) });
  }
  steps[0].thinking = block.thinking;
  return steps;
}

function splitServed(text: string): { steps: Step[]; rest: string } {
  const steps: Step[] = [];
  if (!text.includes('## %%') || !text.includes('tool_call>')) {
    return { steps, rest: text };
  }
  const results: Result[] = [];
  let words: string[] = [];
  for (const { name, content } of servedSections(text)) {
    if (name === 'server_tool_results') {
      results.push(readResult(content, false));
      continue;
    }
    const found = name === 'server_tool' ? callsIn(content) : [];
    words.push(normalise(without(content, found)));
    if (steps.length && !words.some(Boolean)) {
      steps[steps.length - 1].calls.push(...found.map(one => one.call));
    } else if (found.length) {
      steps.push({ thinking: '', text: words.filter(Boolean).join('\n\n'), calls: found.map(one => one.call) });
      words = [];
    }
  }
  const calls = steps.flatMap(step => step.calls);
  const taken = answer(calls, results);
  const strays = results.filter((result, at) => !taken.has(at) && result.text).map(one => fenced(one.text, 'result'));
  return { steps, rest: [...strays, ...words].filter(Boolean).join('\n\n') };
}

/** Gives each result to the call that it names, or else to the first one open. Returns the calls by result. */
function answer(calls: Call[], results: (Result | undefined)[]): Map<number, Call> {
  const open = new Set(calls);
  const given = new Map<number, Call>();
  for (const named of [true, false]) {
    results.forEach((result, at) => {
      const call = !!result?.id === named && [...open].find(one => !named || one.id === result?.id);
      if (call) {
        call.result = result;
        open.delete(call);
        given.set(at, call);
      }
    });
  }
  return given;
}

function callsIn(text: string): Found[] {
  return [...text.matchAll(CALL)].map((match, index) => {
    const [name, body] = [match[2] ?? match[5], match[3] ?? match[6]];
    const id = match[4] ?? LEADING_ID.exec(body)?.[1];
    return { match, call: { id: id?.trim() ?? String(index), name: name.trim(), arguments: argumentsIn(body) } };
  });
}

function without(text: string, found: Found[]): string {
  for (const { match } of found.toReversed()) {
    const [whole, opening, closing] = [match[0], match[1], match[7]];
    const kept = opening && closing ? '' : (opening ?? closing ?? '');
    text = text.slice(0, match.index) + kept + text.slice(match.index! + whole.length);
  }
  return text.trimEnd();
}

function argumentsIn(body: string): Call['arguments'] {
  const json = /^\s*<cmd:arguments>([^]*?)<\/cmd:arguments>/.exec(body.replace(LEADING_ID, ''))?.[1];
  if (json === undefined) {
    return Object.fromEntries([...body.matchAll(PARAM)].map(([, , key, value]) => [key, read(value)]));
  }
  const given = read(json.replace(/&(lt|gt|amp|quot|apos);/g, (_, name: string) => ENTITIES[name]).trim() || '{}');
  const isObject = typeof given === 'object' && given !== null && !Array.isArray(given);
  return isObject ? (given as Call['arguments']) : { arguments: json };
}

function read(value: string): unknown {
  try {
    return JSON.parse(value);
  } catch {
    return value.replace(/<!\[CDATA\[([^]*?)\]\]>/g, '$1');
  }
}

/** What a tool_execute block says, without its wrapping. Its images are links into the chat's folder. */
export function readResult(written: string, error: boolean): Result {
  const id = LEADING_ID.exec(written.replace(/^\s*<tool_result>/, ''))?.[1].trim();
  const body = written.replace(LEADING_ID, '');
  const start = body.indexOf('<tool_result>');
  const end = body.lastIndexOf('</tool_result>');
  const inner = start < 0 || end < start ? body : body.slice(start + '<tool_result>'.length, end);
  const parts = pieces(inner.replace(LEADING_ID, '')).map(({ info, text }) => ({ text, image: info === null && IMAGE.exec(text)?.[1] }));
  const text = parts.flatMap(part => (part.image ? [] : [part.text])).join('\n');
  return { text, images: parts.flatMap(part => part.image || []), error, ...(id && { id }) };
}
