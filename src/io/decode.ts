// Bytes become text here: UTF-8, unless a byte-order mark says that it is UTF-16, as PowerShell writes it.
import { DecodeStream, decodeBuffer } from 'encoding-sniffer';

const OPTIONS = { transportLayerEncodingLabel: 'utf-8' };

export const decodeText = (bytes: Buffer): string => decodeBuffer(bytes, OPTIONS);
export const decodingStream = (): DecodeStream => new DecodeStream(OPTIONS);
