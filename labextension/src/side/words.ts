/** What the user is told of a turn's work in the notebook, and of its undoing. */
import type { Undone, Work } from './history';

const LONGEST_PROMPT = 32;

function cells(count: number): string {
  return `${count} ${count === 1 ? 'cell' : 'cells'}`;
}

export function summaryOf({ prompt, steps }: Work): string {
  const count = (runs: boolean) => new Set(steps.filter(one => runs === (one.kind === 'run')).map(one => one.id)).size;
  const deeds = [count(false) && `changed ${cells(count(false))}`, count(true) && `ran ${cells(count(true))}`];
  const start = prompt.length > LONGEST_PROMPT ? `${prompt.slice(0, LONGEST_PROMPT)}…` : prompt;
  return `“${start}” ${deeds.filter(Boolean).join(' and ')}.`;
}

export function reportOf({ restored, left }: Undone): string {
  const since = `${cells(left)} that you have changed or run since`;
  if (!restored) {
    return left ? `Nothing was undone in ${since}.` : 'Nothing was undone: the cells are as they were before the turn.';
  }
  return `Undone${left ? `, except in ${since}` : ''}. The kernel’s state is not rolled back.`;
}
