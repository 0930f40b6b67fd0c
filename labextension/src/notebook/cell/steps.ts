/** Beside a notebook, room is short: the steps of a reply that used tools are drawn as one reply, with one footer. */
import type { BlockRecord } from '../../format';

export interface StepState {
  role: string;
  record?: BlockRecord;
  hidden?: boolean;
}

/** Gives the state of the cell at an index, if there is one. */
type States = (index: number) => StepState | undefined;

const SUMMED = ['seconds', 'input_tokens', 'output_tokens', 'cost'];

function callCount(state: StepState | undefined): number {
  const calls = state?.role === 'assistant' && !state.hidden && state.record?.calls;
  return Array.isArray(calls) ? calls.length : 0;
}

/** Where the step stands whose call shows the result at `index`; -1 if none does. */
function callerOf(states: States, index: number): number {
  let at = index;
  while (states(at)?.role === 'tool_execute' && !states(at)?.hidden) {
    at--;
  }
  return at < index && index - at <= callCount(states(at)) ? at : -1;
}

/** The step of the same model's reply that the one at `index` carries on; -1 if it is the first. */
function stepBefore(states: States, index: number): number {
  const at = states(index)?.role === 'assistant' ? callerOf(states, index - 1) : -1;
  return at >= 0 && states(at)?.record?.model === states(index)?.record?.model ? at : -1;
}

function isCarriedOn(states: States, index: number): boolean {
  return stepBefore(states, index + callCount(states(index)) + 1) === index;
}

/** A `result` is shown in its call already, and an `inner` step needs no heading. */
export function partOf(states: States, index: number): 'result' | 'inner' | null {
  if (callerOf(states, index) >= 0) {
    return 'result';
  }
  return stepBefore(states, index) >= 0 && isCarriedOn(states, index) ? 'inner' : null;
}

/** The record that a step's footer shows: no figures but under the last, which has the sums. */
export function shownRecord(states: States, index: number): BlockRecord {
  const records = [];
  for (let at = index; at >= 0; at = stepBefore(states, at)) {
    records.push(states(at)?.record ?? {});
  }
  const shown = { ...records[0] };
  for (const key of SUMMED) {
    const values = records.map(record => record[key]);
    shown[key] = values.every(one => typeof one === 'number') ? values.reduce((sum, one) => sum + one) : undefined;
  }
  const blank = Object.fromEntries([...SUMMED, 'origin', 'full'].map(key => [key, undefined]));
  return isCarriedOn(states, index) ? { ...shown, ...blank, model: '' } : shown;
}
