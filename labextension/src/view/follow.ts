/** Keeps the end of a growing node in sight, for as long as the user has not scrolled away from it. */

/** Room left under the node, where the next cell shows. */
const MARGIN = 90;
const NEAR = 40;

function scrollerOf(node: Element): Element | null {
  for (let parent = node.parentElement; parent; parent = parent.parentElement) {
    if (parent.scrollHeight > parent.clientHeight + NEAR && /auto|scroll/.test(getComputedStyle(parent).overflowY)) {
      return parent;
    }
  }
  return null;
}

export class Follower {
  private scroller: Element | null = null;
  private following = true;
  /** Where the scroller was left; any other position is somebody else's doing. */
  private position = 0;

  constructor(private readonly node: HTMLElement) {}

  /** Runs `grow`, and scrolls after it. */
  around(grow: () => void): void {
    if (!this.node.isConnected) {
      return grow();
    }
    if (!this.scroller?.contains(this.node)) {
      this.scroller = scrollerOf(this.node);
      this.following = !this.scroller || this.overhang(this.scroller) <= NEAR;
    } else if (this.scroller.scrollTop !== this.position) {
      const up = this.scroller.scrollTop < this.position;
      const atEnd = this.scroller.scrollTop + this.scroller.clientHeight >= this.scroller.scrollHeight - 1;
      this.following = atEnd || this.overhang(this.scroller) <= (up ? -MARGIN : NEAR);
    }
    grow();
    this.scroller ??= scrollerOf(this.node);
    if (this.scroller) {
      if (this.following && !this.selecting()) {
        this.scroller.scrollTop += Math.max(0, Math.floor(this.overhang(this.scroller) + MARGIN));
      }
      this.position = this.scroller.scrollTop;
    }
  }

  /** How far the node's end is under the scroller's lower edge. */
  private overhang(scroller: Element): number {
    const edge = Math.min(scroller.getBoundingClientRect().bottom, window.innerHeight);
    return this.node.getBoundingClientRect().bottom - edge;
  }

  private selecting(): boolean {
    const selection = document.getSelection();
    return !!selection && !selection.isCollapsed && this.node.contains(selection.anchorNode);
  }
}
