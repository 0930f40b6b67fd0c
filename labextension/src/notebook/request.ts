/** Show request: what a prompt would send, without sending it. */
import { Dialog, showDialog } from '@jupyterlab/apputils';
import { Widget } from '@lumino/widgets';

import { ReplyView } from '../view';
import { element, messageOf } from '../view/dom';
import type { Chat } from './chat';

export async function showRequest(chat: Chat, index: number): Promise<void> {
  const { text } = chat.model.version(index + 1);
  const busy = chat.kernel.current?.status === 'busy';
  const node = element('div', 'request', busy ? 'Waiting for the kernel, which is busy…' : '');
  const describe = async () => {
    await chat.disk.writePlots(text);
    const markdown = await chat.kernel.call<string>('chat.request', { text, path: chat.context.localPath });
    const view = new ReplyView({});
    node.replaceChildren(view.node);
    view.show({ steps: [{ thinking: '', text: markdown, calls: [] }], record: {} });
  };
  node.tabIndex = 0;
  describe().catch(error => node.replaceChildren(element('p', 'failure', messageOf(error))));
  await showDialog({ title: 'Request', body: new Widget({ node }), buttons: [Dialog.okButton({ label: 'Close' })] });
}
