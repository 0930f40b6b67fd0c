/** What the user should know about a chat as a whole, and the strip above the cells that says it. */
import { Signal } from '@lumino/signaling';
import { Widget } from '@lumino/widgets';

import { button, element, withCode } from '../view/dom';

export interface Notice {
  text: string;
  /** With `isOnlyWay` the action is offered nowhere else, and so the notice cannot be dismissed. */
  action?: { label: string; run(): unknown; isOnlyWay?: boolean };
}

const ROW_HEIGHT = 38;

export class Notices {
  readonly changed = new Signal<this, void>(this);
  readonly shown = new Map<string, Notice>();
  private readonly dismissed = new Map<string, string>();

  /** An empty text takes the notice away. */
  set(topic: string, text: string, action?: Notice['action']): void {
    if (!text) {
      this.clear(topic);
    } else if (this.shown.get(topic)?.text !== text && this.dismissed.get(topic) !== text) {
      this.shown.set(topic, { text, action });
      this.changed.emit();
    }
  }

  clear(topic: string): void {
    this.dismissed.delete(topic);
    if (this.shown.delete(topic)) {
      this.changed.emit();
    }
  }

  dismiss(topic: string): void {
    const text = this.shown.get(topic)?.text ?? '';
    this.clear(topic);
    this.dismissed.set(topic, text);
  }
}

export class Banner extends Widget {
  constructor(private readonly notices: Notices) {
    super();
    this.addClass('chatmd-banner');
    this.node.setAttribute('role', 'status');
    notices.changed.connect(this.draw, this);
    this.draw();
  }

  private draw(): void {
    const rows = [...this.notices.shown].map(([topic, { text, action }]) => {
      const words = element('span', '', ...withCode(text));
      words.title = text;
      const act = action ? [button('act', action.label, null, action.run)] : [];
      const dismiss = action?.isOnlyWay ? [] : [button('dismiss', 'Dismiss', null, () => this.notices.dismiss(topic))];
      return element('div', 'banner-row', words, ...act, ...dismiss);
    });
    this.node.replaceChildren(...rows);
    // Lumino's layouts read a widget's size from its style, not from its content.
    this.node.style.minHeight = `${rows.length * ROW_HEIGHT}px`;
    this.parent?.fit();
  }
}
