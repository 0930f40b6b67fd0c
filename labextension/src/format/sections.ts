/**
 * What chat.md for VS Code writes inside a block: `## %%` sections, and markers escaped with one more percent sign.
 * Thinking is taken out of the text. The server sections stay in it, as calls do, so that an edit cannot lose them.
 */

const BLOCK_MARK = /^# (%{2,}) (?:user|assistant|system|tool_execute|settings)[ \t]*$/i;
const SECTION_MARK = /^## (%{2,}) (thinking|text|server_tool|server_tool_results)[ \t]*$/i;
const SIGNATURE = /^[ \t]*[^ \t].*::[0-9a-f]{8}[ \t]*$/s;

/** The section that a line names, if any, and its percent signs if it has the shape of any marker. */
function markOf(line: string): [string, number] {
  const found = line.startsWith('#') ? (BLOCK_MARK.exec(line) ?? SECTION_MARK.exec(line)) : null;
  return [found?.[2]?.toLowerCase() ?? '', found?.[1].length ?? 0];
}

function stays(name: string, isServed: boolean): boolean {
  return name.startsWith('server_') || (isServed && name === 'text');
}

/** The lines of the text, and those of each thought without its signature. */
export function readSections(lines: string[], isReply: boolean): { said: string[]; thoughts: string[][] } {
  const said: string[] = [];
  const thoughts: string[][] = [];
  let [into, isServed] = [said, false];
  for (const line of lines) {
    const [name, percents] = markOf(line);
    const opens = isReply && name && percents === 2;
    if (opens && name === 'thinking') {
      thoughts.push((into = []));
    } else if (opens) {
      into = said;
      if (stays(name, isServed)) {
        said.push(line);
      } else if (/[^ \t]/.test(said.at(-1) ?? '')) {
        said.push('');
      }
      isServed = name !== 'text';
    } else {
      const isEscaped = percents > 2 && !(isReply && into === said && stays(name, isServed));
      into.push(isEscaped ? line.replace('%', '') : line);
    }
  }
  return { said, thoughts: thoughts.map(unsigned) };
}

function unsigned(lines: string[]): string[] {
  const last = lines.findLastIndex(line => /[^ \t]/.test(line));
  return last >= 0 && SIGNATURE.test(lines[last]) ? lines.slice(0, last) : lines;
}

/** What `readSections` reads as `text`. */
export function escapeSections(text: string, isReply: boolean): string {
  let isServed = false;
  return text.replace(/[^\r\n]+/g, line => {
    const [name, percents] = markOf(line);
    if (isReply && stays(name, isServed)) {
      isServed = percents === 2 ? name !== 'text' : isServed;
      return line;
    }
    return percents > 2 || (isReply && name) ? line.replace('%', '%%') : line;
  });
}

/** A reply's text, cut at the markers that stayed in it. */
export function servedSections(text: string): { name: string; content: string }[] {
  const sections = [{ name: 'text', lines: [] as string[] }];
  for (const line of text.split('\n')) {
    const [name, percents] = markOf(line);
    const last = sections[sections.length - 1];
    if (!stays(name, last.name !== 'text')) {
      last.lines.push(line);
    } else if (percents > 2) {
      last.lines.push(line.replace('%', ''));
    } else {
      sections.push({ name, lines: [] });
    }
  }
  return sections.map(({ name, lines }) => ({ name, content: lines.join('\n') }));
}
