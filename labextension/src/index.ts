import { plugins as attachments } from './attachments';
import { editPlugin } from './edit';
import { plugins as editor } from './editor';
import { plugins as magic } from './magic';
import { plugins as moves } from './moves';
import { plugins as notebook } from './notebook';
import { plugins as rework } from './rework';
import { plugins as side } from './side';
import { targetPlugin } from './target';

const doors = [...notebook, ...magic, ...editor, ...attachments, ...moves, ...rework, ...side];

export default [...doors, editPlugin, targetPlugin];
