/** The status bar's item: what the current editor's turn is doing, and a button that stops it. */
import { Widget } from '@lumino/widgets';

import { button, element } from './banner';
import type { EditorChat } from './chat';

export class StatusItem extends Widget {
  private _chat: EditorChat | undefined;
  private _text = element('span', 'chatmd-editor-status-text');
  private _stop = button('Stop', () => this._chat?.stop());

  constructor() {
    super();
    this.addClass('chatmd-editor-status');
    this._text.setAttribute('role', 'status');
    this._stop.title = 'Stop the reply, and keep what has come';
    // The cursor stays in the text, since this button is about to vanish.
    this._stop.onmousedown = event => event.preventDefault();
    this.node.append(this._text, this._stop);
  }

  follow(chat: EditorChat | undefined): void {
    this._chat?.changed.disconnect(this._render, this);
    this._chat = chat;
    chat?.changed.connect(this._render, this);
    this._render();
  }

  private _render(): void {
    const state = this._chat?.state;
    const status = state?.question ? 'Waiting for your answer' : state?.status;
    this._text.textContent = status ? status + (state?.busy ? '…' : '') : 'Chat: Shift+Enter sends';
    this._stop.hidden = !state?.busy;
    this.node.dataset.busy = String(!!state?.busy);
  }
}
