/** Draws the difference between two texts, word by word. */
import { diffLines, diffWordsWithSpace } from 'diff';

interface Edit {
  removed: string;
  added: string;
}

/** Edits with only a blank between them are drawn as one, since a rewritten phrase is unreadable word by word. */
function stretches(before: string, after: string): (string | Edit)[] {
  // Two long texts with nothing in common would keep the page busy for seconds.
  const parts = diffWordsWithSpace(before, after, { timeout: 1000 }) ?? diffLines(before, after);
  const result: (string | Edit)[] = [];
  parts.forEach(({ value, added, removed }, index) => {
    const last = result.at(-1);
    const joins = value === ' ' && typeof last === 'object' && index < parts.length - 1;
    if (!added && !removed && !joins) {
      result.push(value);
      return;
    }
    const edit = typeof last === 'object' ? last : { removed: '', added: '' };
    if (edit !== last) {
      result.push(edit);
    }
    edit.removed += added ? '' : value;
    edit.added += removed ? '' : value;
  });
  return result;
}

export function drawChanges(before: string, after: string): { nodes: (Node | string)[]; count: number } {
  const parts = stretches(before, after);
  const marked = (tag: 'del' | 'ins', text: string) =>
    text ? [Object.assign(document.createElement(tag), { textContent: text })] : [];
  return {
    nodes: parts.flatMap<Node | string>(part =>
      typeof part === 'string' ? [part] : [...marked('del', part.removed), ...marked('ins', part.added)]
    ),
    count: parts.filter(part => typeof part === 'object').length
  };
}
