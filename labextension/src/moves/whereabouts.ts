/** Follows an open file that another program has moved, so that saving it does not bring the old name back. */
import { PathExt } from '@jupyterlab/coreutils';
import type { DocumentRegistry } from '@jupyterlab/docregistry';
import type { Contents, ServerConnection } from '@jupyterlab/services';
import type { Signal } from '@lumino/signaling';

const MOST_FOLDERS = 40;

export function stampOf(file: Partial<Contents.IModel>): string {
  return `${file.last_modified} ${file.size}`;
}

export function isMissing(error: unknown): boolean {
  return (error as ServerConnection.ResponseError).response?.status === 404;
}

export class Whereabouts {
  private searchedFor = '';
  /** JupyterLab forgets the hash of a file that it renames. */
  private hash?: string;

  constructor(
    private readonly context: DocumentRegistry.Context,
    private readonly contents: Contents.IManager
  ) {
    const remember = () => (this.hash = context.contentsModel?.hash ?? this.hash);
    context.fileChanged.connect(remember, this);
    remember();
  }

  async isThere(): Promise<boolean> {
    return this.contents.get(this.context.path, { content: false }).then(
      () => true,
      async error => !(await this.isGone(error))
    );
  }

  /** A hub's proxy also says 404 while a server is down, but then it says so of the root folder too. */
  async isGone(error: unknown): Promise<boolean> {
    const isUp = () => this.contents.get('', { content: false }).then(Boolean, () => false);
    return isMissing(error) && (await isUp()) && !(await this.followMove());
  }

  /** A move keeps a file's time. It is looked for one folder up, down and sideways, once. */
  private async followMove(): Promise<boolean> {
    const { path, contentsModel } = this.context;
    const time = contentsModel?.last_modified;
    if (!time || this.searchedFor === path + time) {
      return false;
    }
    this.searchedFor = path + time;
    const list = (folder: string) =>
      this.contents.get(folder, { content: true }).then(
        ({ content }) => content as Contents.IModel[],
        () => []
      );
    const folder = PathExt.dirname(path);
    const near = (await Promise.all([...new Set([folder, PathExt.dirname(folder)])].map(list))).flat();
    const folders = near.filter(one => one.type === 'directory' && one.path !== folder && one.name !== 'cmdassets');
    const further = await Promise.all(folders.slice(0, MOST_FOLDERS).map(one => list(one.path)));
    const found = [...near, ...further.flat()].filter(one => one.last_modified === time && /\.md$/i.test(one.name));
    // Files that were unpacked together have one time, so the content has to agree as well.
    const { hash } = found.length === 1 ? await this.contents.get(found[0].path, { content: false, hash: true }) : {};
    if (!hash || hash !== this.hash || path !== this.context.path) {
      return false;
    }
    const change = { type: 'rename', oldValue: { path }, newValue: { ...found[0], hash } } as const;
    (this.contents.fileChanged as Signal<Contents.IManager, Contents.IChangedArgs>).emit(change);
    return true;
  }
}
