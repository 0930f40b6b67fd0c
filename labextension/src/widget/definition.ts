/** The anywidget that a `%%chat` reply streams into. */
import type { Frame } from '../protocol';
import type { TurnView } from '../view/turn';

interface Model {
  on(event: 'msg:custom', listener: (frame: Frame) => void): void;
}

export interface Definition {
  initialize(context: { model: Model }): void;
  render(context: { el: HTMLElement }): () => void;
}

/** Frames come before the first view is made, and a moved cell gets a second, so all of them are kept. */
export function defineWidget(makeView: (parent: HTMLElement) => TurnView): Definition {
  const frames: Frame[] = [];
  const views = new Set<TurnView>();
  return {
    initialize({ model }) {
      model.on('msg:custom', frame => {
        frames.push(frame);
        views.forEach(view => view.apply(frame));
      });
    },
    render({ el }) {
      const view = makeView(el);
      el.append(view.node);
      frames.forEach(frame => view.apply(frame));
      views.add(view);
      return () => void views.delete(view);
    }
  };
}
