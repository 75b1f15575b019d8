import { MINUTE } from '../../../time/duration.ts';
import { ApiError, storedToken } from './api.ts';

/** Saves a reply of the API as a file. A link could not carry the token. A reply that breaks off saves nothing. */
export async function download(path: string, name: string): Promise<void> {
  const token = storedToken();
  const headers: Record<string, string> = token === null ? {} : { authorization: `Bearer ${token}` };
  const response = await fetch(`api/v1/${path}`, { headers, cache: 'no-store' }).catch(() => undefined);
  const isFile = response?.ok && response.headers.has('content-disposition');
  const file = isFile ? await response.blob().catch(() => undefined) : undefined;
  if (!file) throw new ApiError('The daemon did not send the whole file, so nothing was saved.', response?.status);
  const href = URL.createObjectURL(file);
  Object.assign(document.createElement('a'), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), MINUTE);
}
