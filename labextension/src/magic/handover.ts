/** Passes a live view on to the static output that replaces its widget, so nothing moves and the selection stays. */
import type { Cell } from '@jupyterlab/cells';
import type { TurnView } from '../view';

const liveViews = new WeakMap<Element, TurnView>();
const offers = new WeakMap<Cell, { view: TurnView; restore(): void }>();

export function markLive(view: TurnView): TurnView {
  liveViews.set(view.node, view);
  return view;
}

/** Call this just before the widget leaves the page. */
export function offerLiveView(cell: Cell | undefined): void {
  const node = Array.from(cell?.node.querySelectorAll('.chatmd-turn') ?? []).findLast(node => liveViews.has(node));
  if (!cell || !node) {
    return;
  }
  const { anchorNode, anchorOffset = 0, focusNode, focusOffset = 0 } = document.getSelection() ?? {};
  const focused = document.activeElement;
  const restore = () => {
    if (focused instanceof HTMLElement && node.contains(focused)) {
      focused.focus({ preventScroll: true });
    }
    if (anchorNode && focusNode && node.contains(anchorNode) && node.contains(focusNode)) {
      document.getSelection()?.setBaseAndExtent(anchorNode, anchorOffset, focusNode, focusOffset);
    }
  };
  offers.set(cell, { view: liveViews.get(node)!, restore });
  liveViews.delete(node);
  setTimeout(() => offers.delete(cell));
}

/** Moves the view on offer in `cell`, if there is one, into `parent`. */
export function takeLiveView(cell: Cell, parent: HTMLElement): TurnView | undefined {
  const offer = offers.get(cell);
  offers.delete(cell);
  if (offer) {
    parent.append(offer.view.node);
    offer.restore();
  }
  return offer?.view;
}
