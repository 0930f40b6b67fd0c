import assert from 'node:assert/strict';
import { test } from 'node:test';

import { CUT_SHORT, readResult } from '../src/format/calls';
import { partOf, shownRecord, type StepState } from '../src/notebook/cell/steps';
import { Progress } from '../src/notebook/turn/progress';
import type { Op } from '../src/protocol';
import { reportOf } from '../src/side/words';

test('a call that is cut short has an unknown outcome, unless it still waited for approval', () => {
  const progress = new Progress();
  const after = (op: object) => {
    progress.take({ lane: 0, ops: [op as Op] });
    return progress.outcomes()[0].blocks.slice(1).map(block => readResult(block.text, true).text);
  };
  after({ op: 'start', model: 'm' });
  progress.finish(0, '# %% assistant\nCalling\n', false);
  assert.deepEqual([{ op: 'call' }, { op: 'ask' }, { op: 'answered' }].map(after), [[CUT_SHORT], [], [CUT_SHORT]]);
  progress.finish(0, '# %% assistant\nCalling\n\n# %% tool_execute\n42\n', false);
  assert.deepEqual(after({ op: 'answered' }), ['42']);
});

test('the steps of a reply share one footer, and only a result that a call shows is put away', () => {
  const step = (...calls: string[]) => ({ role: 'assistant', record: { model: 'm', cost: 0.25, calls } });
  const result = { role: 'tool_execute' };
  const cells: StepState[] = [{ role: 'user' }, step('a'), result, step('b'), result, step(), result, step()];
  const states = (at: number) => cells[at];
  assert.deepEqual(
    cells.map((_, at) => partOf(states, at)),
    [null, null, 'result', 'inner', 'result', null, null, null]
  );
  assert.deepEqual(
    [1, 3, 5, 7].map(at => shownRecord(states, at).cost),
    [undefined, undefined, 0.75, 0.25]
  );
});

test('undo says that it is done only if something was put back', () => {
  assert.match(reportOf({ restored: 0, left: 1 }), /^Nothing was undone in 1 cell that you have changed or run/);
  assert.match(reportOf({ restored: 0, left: 0 }), /^Nothing was undone/);
  assert.match(reportOf({ restored: 1, left: 2 }), /^Undone, except in 2 cells/);
});
