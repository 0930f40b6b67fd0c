/** Keeps the end of a growing node in sight, for as long as the user has not scrolled away from it. */

/** Room left under the node, where the next cell shows. */
const MARGIN = 90;
const NEAR = 40;

function scrollerOf(node: Element): Element | null {
  for (let parent = node.parentElement; parent; parent = parent.parentElement) {
    if (parent.scrollHeight > parent.clientHeight + 4 && /auto|scroll/.test(getComputedStyle(parent).overflowY)) {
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
  private height = 0;
  private growing = false;
  /** It reports between layout and paint, so following forces no layout and shows no jitter. */
  private observer?: ResizeObserver;

  constructor(private readonly node: HTMLElement) {}

  start(): void {
    [this.scroller, this.height, this.growing] = [null, 0, true];
    this.observer ??= new ResizeObserver(() => this.follow());
    this.observer.observe(this.node);
  }

  /** Lets go once the last growth has been seen. */
  stop(): void {
    if (this.growing) {
      this.growing = false;
      requestAnimationFrame(() => requestAnimationFrame(() => this.growing || this.observer?.disconnect()));
    }
  }

  private follow(): void {
    const height = this.node.offsetHeight;
    if (!height) {
      return;
    }
    const known = this.scroller?.contains(this.node);
    const scroller = (this.scroller = known ? this.scroller : scrollerOf(this.node));
    const growth = height - this.height;
    this.height = height;
    if (!scroller) {
      return;
    }
    const overhang = this.overhang(scroller);
    if (!known || scroller.scrollTop !== this.position) {
      const up = known && scroller.scrollTop < this.position;
      const wasAtEnd = scroller.scrollTop + scroller.clientHeight >= scroller.scrollHeight - Math.max(growth, 0) - 1;
      this.following = wasAtEnd || overhang - growth <= (up ? -MARGIN : NEAR);
    }
    if (this.following && overhang > -MARGIN && !this.selecting()) {
      scroller.scrollTop += Math.floor(overhang + MARGIN);
    }
    this.position = scroller.scrollTop;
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
