// pi sends every image for ever. Those that lcs has hidden become one pixel, so the history keeps its shape.
import { isProxied } from "./routing.js";
import { readProxyState } from "./run.js";

const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR42mNgAAAAAgAB5Sfe/AAAAABJRU5ErkJggg==";
const PIXEL_BY_PART_TYPE = {
  image_url: { image_url: { url: `data:image/png;base64,${PIXEL}` } },
  input_image: { image_url: `data:image/png;base64,${PIXEL}` },
  image: { source: { type: "base64", media_type: "image/png", data: PIXEL } },
};

export function shrinkHiddenImages({ payload }, ctx) {
  const { hidden = [] } = readProxyState(); // the numbers of the images, from 0, in the order of the request
  let number = 0;
  function shrink(part) {
    if (Object.hasOwn(PIXEL_BY_PART_TYPE, part.type)) {
      return hidden.includes(number++) ? { ...part, ...PIXEL_BY_PART_TYPE[part.type] } : part;
    }
    const key = ["messages", "input", "content", "output"].find((name) => Array.isArray(part[name]));
    return key ? { ...part, [key]: part[key].map(shrink) } : part;
  }
  return hidden.length && isProxied(ctx.model) ? shrink(payload) : undefined;
}
