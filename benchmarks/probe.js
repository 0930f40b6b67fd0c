// Runs in the page before JupyterLab does, and watches every side in the same way.
window.probe = {
  bytes: 0,
  onMessage: null,
  now: () => performance.timeOrigin + performance.now(),

  /** Resolves once what is in the page now has been drawn. Call it from a frame's callback or from anywhere else. */
  drawn() {
    return new Promise(resolve => {
      // Resize observers run in the frame that is under way, or else in the next, just before it is painted.
      const observer = new ResizeObserver(() => {
        observer.disconnect();
        const channel = new MessageChannel();
        channel.port1.onmessage = () => resolve(this.now());
        channel.port2.postMessage(null);
      });
      observer.observe(document.body);
    });
  },

  /** Calls `look` after each change inside `node`, until it returns true. */
  watch(node, look) {
    return new Promise(resolve => {
      const observer = new MutationObserver(() => look() && (observer.disconnect(), resolve()));
      observer.observe(node, { subtree: true, childList: true, characterData: true });
    });
  },

  /** The last `length` characters in `node`, at a cost that does not depend on how many there are. */
  tail(node, length) {
    let text = node.nodeType === Node.TEXT_NODE ? node.data.slice(-length) : '';
    for (let child = node.lastChild; child && text.length < length; child = child.previousSibling) {
      text = this.tail(child, length - text.length) + text;
    }
    return text;
  },

  /** Runs one cell of the open notebook, as Ctrl+Enter does. */
  run(index) {
    jupyterapp.shell.currentWidget.content.activeCellIndex = index;
    return jupyterapp.commands.execute('notebook:run-cell');
  },

  output: index => jupyterapp.shell.currentWidget.content.widgets[index].outputArea.node
};

window.WebSocket = class extends WebSocket {
  constructor(url, protocols) {
    super(url, protocols);
    if (String(url).includes('/api/kernels/')) {
      this.addEventListener('message', ({ data }) => {
        probe.bytes += data.byteLength ?? new Blob([data]).size;
        probe.onMessage?.(typeof data === 'string' ? data : new TextDecoder().decode(data));
      });
    }
  }
};
