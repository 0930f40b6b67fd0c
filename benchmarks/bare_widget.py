"""The least that can stream into a page: raw text, sent and appended once a frame. This file is a notebook's cell."""

import time

import anywidget
import openai
from IPython.display import display

FRAME = 1 / 60


class Bare(anywidget.AnyWidget):
    _esm = """
    export default () => {
      const node = Object.assign(document.createElement('div'), { className: 'bare', style: 'white-space: pre-wrap' });
      let waiting = '';
      const draw = () => (node.append(waiting), (waiting = ''));
      return {
        initialize: ({ model }) =>
          void model.on('msg:custom', text => (waiting || requestAnimationFrame(draw), (waiting += text))),
        render: ({ el }) => el.append(node)
      };
    };
    """


def ask(client: openai.OpenAI) -> None:
    display(widget := Bare())
    waiting, sent_at = "", 0.0
    messages: list[openai.types.chat.ChatCompletionMessageParam] = [{"role": "user", "content": "Count."}]
    for chunk in client.chat.completions.create(model="scripted-chat", messages=messages, stream=True):
        waiting += "".join(choice.delta.content or "" for choice in chunk.choices)
        if waiting and time.monotonic() - sent_at >= FRAME:
            widget.send(waiting)
            waiting, sent_at = "", time.monotonic()
    widget.send(waiting)
