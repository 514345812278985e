export const MAX_BYTES = 256 * 1024 * 1024;
export const TOO_LARGE = 'is larger than the limit of 256 MiB';
export const MAX_LEVELS = 100;
export const TOO_DEEP = `nests deeper than the limit of ${MAX_LEVELS} levels`;
