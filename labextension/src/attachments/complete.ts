/** Offers the files of a folder after `[#file](`. It asks the server, so a busy kernel does not hold it up. */
import {
  acceptCompletion,
  autocompletion,
  type Completion,
  type CompletionContext,
  type CompletionResult,
  startCompletion
} from '@codemirror/autocomplete';
import { Prec, StateEffect } from '@codemirror/state';
import { type EditorView, keymap, tooltips } from '@codemirror/view';
import { PathExt } from '@jupyterlab/coreutils';
import type { Contents } from '@jupyterlab/services';

import { linkTarget, type PromptAt } from './prompt';

const OPEN_LINK = /\[#file\]\((?![/~])[^()\n]*$/;
const OPENING = '[#file]('.length;

function option({ name, type }: Contents.IModel): Completion {
  const isFolder = type === 'directory';
  return {
    label: isFolder ? `${name}/` : name,
    apply(view, _, from, to) {
      const closed = !isFolder && view.state.sliceDoc(to, to + 1) === ')';
      const insert = linkTarget(name) + (isFolder ? '/' : ')');
      const changes = { from, to: closed ? to + 1 : to, insert };
      view.dispatch({ changes, selection: { anchor: from + insert.length }, userEvent: 'input.complete' });
      if (isFolder) {
        startCompletion(view);
      }
    }
  };
}

export function completePaths(node: HTMLElement, promptAt: PromptAt, contents: Contents.IManager): void {
  async function offer(context: CompletionContext): Promise<CompletionResult | null> {
    const link = context.matchBefore(OPEN_LINK);
    const prompt = link && promptAt(context.view?.contentDOM ?? null);
    if (!link || !prompt) {
      return null;
    }
    const folder = link.text.slice(OPENING, Math.max(OPENING, link.text.lastIndexOf('/') + 1));
    try {
      const path = PathExt.join(prompt.folder, decodeURIComponent(folder));
      const listing = await contents.get(path, { type: 'directory', content: true });
      const options = (listing.content as Contents.IModel[]).map(option);
      return { from: link.from + OPENING + folder.length, options, validFor: /^[^/()]*$/ };
    } catch {
      return null; // No such folder, or one above the server's root.
    }
  }

  // Added at the first key that is typed in a prompt: a long notebook's other editors pay nothing.
  const equipped = new WeakSet<EditorView>();
  node.addEventListener('keyup', ({ target }) => {
    const view = promptAt(target)?.view;
    if (view && !equipped.has(view)) {
      equipped.add(view);
      const extensions = [
        autocompletion({ override: [offer], icons: false, interactionDelay: 0, tooltipClass: () => 'chatmd-paths' }),
        Prec.highest(keymap.of([{ key: 'Tab', run: acceptCompletion }])),
        tooltips({ parent: document.body }) // A cell would clip the list.
      ];
      view.dispatch({ effects: StateEffect.appendConfig.of(extensions) });
    }
  });
}
