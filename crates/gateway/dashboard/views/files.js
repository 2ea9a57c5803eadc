import { h } from "../lib/dom.js";
import { counted } from "../lib/format.js";
import { act } from "../lib/tasks.js";
import { download, imageSource } from "../state/files.js";

/**
 * Images are drawn, and every file can be saved.
 * @param {string} sessionKey
 * @param {StoredFile[] | undefined} files
 * @returns {Child}
 */
export function filesView(sessionKey, files) {
  /** @param {StoredFile} file */
  const fileView = (file) => {
    const source = imageSource(sessionKey, file);
    const save = () => act(() => download(sessionKey, file));
    return h(
      "figure",
      { key: file.fileId },
      source && h("img", { src: source, alt: file.name }),
      h(
        "button",
        { onclick: save, title: `Save ${counted(Number(file.size ?? 0), "byte")}` },
        h("span.grow", {}, file.name),
      ),
    );
  };
  return files && h("div.files", {}, files.map(fileView));
}
