/** The browser's end of a call to the kernel; `chatmd_jupyter/kernel/bridge.py` is the other end. */
import type { Kernel, KernelMessage } from '@jupyterlab/services';
import type { JSONObject } from '@lumino/coreutils';

const MIME_TYPE = 'application/vnd.chatmd.bridge+json';
const SERVE = "__import__('importlib').import_module('chatmd_jupyter.kernel.bridge').serve()";
const NOT_INSTALLED =
  'This kernel lacks chatmd-jupyter. Install the package in its environment with pip, or pick another kernel.';

/** A failed call, with a message meant for the user. */
export class KernelError extends Error {
  constructor(
    message: string,
    readonly stopped = false
  ) {
    super(message);
  }
}

export interface Listeners<Message, Question> {
  /** Gets each value of `Call.send`. */
  onMessage?(message: Message): void;
  /** Answers each question of `Call.ask`. */
  onQuestion?(question: Question): unknown;
}

interface Outcome<Result, Message> {
  message?: Message;
  result?: Result;
  error?: string;
  stopped?: boolean;
}

/** Run `op` (`module.function` under `kernel/ops`). It waits its turn behind whatever the kernel is running. */
export async function callKernel<Result, Message = never, Question = never>(
  kernel: Kernel.IKernelConnection,
  op: string,
  args: object,
  listeners: Listeners<Message, Question> = {}
): Promise<Result> {
  const future = kernel.requestExecute(
    { code: SERVE, silent: true, store_history: false, allow_stdin: true, stop_on_error: false },
    true,
    { chatmd: { op, args: args as JSONObject } }
  );
  let outcome: Outcome<Result, Message> | undefined;
  future.onIOPub = ({ content }) => {
    const bundle = (content as { data?: Record<string, unknown> }).data;
    const data = bundle?.[MIME_TYPE] as Outcome<Result, Message> | undefined;
    if (data && 'message' in data) {
      listeners.onMessage?.(data.message as Message);
    } else if (data) {
      outcome = data;
    }
  };
  future.onStdin = request => {
    const { content, header } = request as KernelMessage.IInputRequestMsg;
    void (async () => listeners.onQuestion?.(JSON.parse(content.prompt) as Question))()
      .catch(() => null)
      .then(answer => {
        if (!future.isDisposed) {
          future.sendInputReply({ status: 'ok', value: JSON.stringify(answer ?? null) }, header);
        }
      });
  };
  const { content } = await future.done.catch(() => {
    throw new KernelError('The kernel stopped or restarted before it finished.');
  });
  if (outcome?.error !== undefined) {
    throw new KernelError(outcome.error, outcome.stopped);
  }
  if (outcome) {
    return outcome.result as Result;
  }
  throw failure(content);
}

function failure(reply: KernelMessage.IExecuteReplyMsg['content']): KernelError {
  if (reply.status !== 'error') {
    return new KernelError('Skipped, because a cell before it failed.', true);
  }
  if (reply.ename === 'KeyboardInterrupt') {
    return new KernelError('Stopped.', true);
  }
  const missing = reply.ename === 'ModuleNotFoundError' && reply.evalue.includes("'chatmd_jupyter'");
  return new KernelError(missing ? NOT_INSTALLED : `${reply.ename}: ${reply.evalue}`);
}
