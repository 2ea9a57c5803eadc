import { call } from "../lib/api.js";
import { redraw } from "../lib/redraw.js";

/** Only these are drawn. An SVG file is a document, and is only saved. */
const IMAGE_TYPES = /^image\/(png|jpeg|gif|webp)$/;
const IMAGE_NAMES = /\.(png|jpe?g|gif|webp)$/i;
const MOST_IMAGE_BYTES = 8 << 20;

/** @type {WeakMap<StoredFile, string>} */
const images = new WeakMap();

/**
 * @param {string} sessionKey
 * @param {StoredFile} file
 * @returns {string | undefined} A `data:` address, once the file has been read and if it is an image.
 */
export function imageSource(sessionKey, file) {
  const isImage = IMAGE_TYPES.test(file.mediaType ?? "") || IMAGE_NAMES.test(file.name);
  if (isImage && Number(file.size) <= MOST_IMAGE_BYTES && !images.has(file)) {
    images.set(file, "");
    // Browsers tell these formats apart by their content.
    read(sessionKey, file).then(
      (content) => images.set(file, `data:image/png;base64,${content}`) && redraw(),
      () => {},
    );
  }
  return images.get(file);
}

/**
 * @param {string} sessionKey
 * @param {StoredFile} file
 */
export async function download(sessionKey, file) {
  const bytes = Uint8Array.from(atob(await read(sessionKey, file)), (character) => character.charCodeAt(0));
  const href = URL.createObjectURL(new Blob([bytes], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: file.name }).click();
  URL.revokeObjectURL(href);
}

/**
 * @param {string} sessionKey
 * @param {StoredFile} file
 * @returns {Promise<string>} In base 64.
 */
async function read(sessionKey, { fileId }) {
  return (await call("GetFile", { sessionKey, fileId })).content ?? "";
}
