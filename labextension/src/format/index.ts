/** The .chat.md format as far as the browser knows it: how to cut a file into blocks and join them again. */
export * from './blocks';
export * from './encoding';
export * from './lines';
