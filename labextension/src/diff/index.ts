/** A change to a cell, shown in the cell before it is made. */
export { CellDiff, CHANGED, type DiffOptions } from './cell-diff';
export { reviewChange } from './review';
