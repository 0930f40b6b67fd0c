/**
 * The widget for front ends without our extension. It travels with every reply, so it has two grammars and no
 * typesetter: the front end's own Markdown view takes over when the reply ends.
 */
import { python } from '@codemirror/legacy-modes/mode/python';
import { shell } from '@codemirror/legacy-modes/mode/shell';
import cards from '../../style/view/cards.css';
import frame from '../../style/view/frame.css';
import prose from '../../style/view/prose.css';
import { extras, type Grammar } from '../view/extras';
import { TurnView } from '../view/turn';
import { defineWidget } from './definition';

const GRAMMARS = new Map<string, Grammar>(Object.entries({ python, bash: shell }));

extras.grammar = language => (GRAMMARS.has(language) ? Promise.resolve(GRAMMARS.get(language)!) : undefined);

export default () =>
  defineWidget(parent => {
    parent.appendChild(document.createElement('style')).textContent = frame + prose + cards;
    return new TurnView({});
  });
