import type { Action } from '../dashboard';
import { card, element } from './element';
import { fill, textOf } from './values';

const TOKEN_KEY = 'evenkeel-token';
const CALL_TIMEOUT_MS = 10_000;
const NOTICE_MS = 5000;

let tokenGiven: Promise<void> | undefined;

function askForToken(): Promise<void> {
  const input = element('input', { type: 'password', required: true, pattern: ' *[!-~]+ *', autocomplete: 'off' });
  const wasWrong = sessionStorage.getItem(TOKEN_KEY) !== null;
  const form = element(
    'form',
    { method: 'dialog' },
    element('label', {}, 'API token', input),
    element('button', { className: 'primary' }, 'Open'),
  );
  const hint = wasWrong && element('p', { className: 'error' }, 'The token is wrong.');
  const dialog = element('dialog', {}, card('This service needs its token', hint, form));
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      if (input.validity.valid) sessionStorage.setItem(TOKEN_KEY, input.value.trim());
      dialog.remove();
      tokenGiven = undefined;
      resolve();
    };
  });
}

/** Keeps a number as text where a double would lose digits of it. */
function keepDigits(_key: string, value: unknown, context?: { source?: string }): unknown {
  return typeof value === 'number' && (context?.source?.length ?? 0) > 15 ? context?.source : value;
}

/** Returns the JSON of the answer, or throws its `detail`. The path is relative, so a proxy may add a prefix. */
export async function call(path: string, init: RequestInit = {}): Promise<unknown> {
  const token = sessionStorage.getItem(TOKEN_KEY);
  const response = await fetch(`.${path}`, {
    ...init,
    headers: token ? { authorization: `Bearer ${token}` } : {},
    cache: 'no-store',
    signal: AbortSignal.timeout(CALL_TIMEOUT_MS),
  }).catch(() => Promise.reject(new Error('The service does not answer.')));
  if (response.status === 401) {
    if (token === sessionStorage.getItem(TOKEN_KEY)) await (tokenGiven ??= askForToken());
    return call(path, init);
  }
  const body: unknown = JSON.parse((await response.text()) || '{}', keepDigits);
  if (!response.ok) throw new Error((body as { detail: string }).detail);
  return body;
}

function notify(text: string, className = ''): void {
  document.querySelector('.notice')?.remove();
  const notice = element('p', { className: `notice ${className}`, role: 'status' }, text);
  document.body.append(notice);
  setTimeout(() => notice.remove(), NOTICE_MS);
}

export async function perform(action: Action, row: unknown, text?: string): Promise<void> {
  if (action.confirm && !confirm(fill(action.confirm, row, String))) return;
  const body = text ?? (action.json === undefined ? undefined : textOf(action.json));
  try {
    await call(fill(action.url, row), { method: action.method, body });
    notify(`${action.label}: done.`);
  } catch (error) {
    notify(`${action.label}: ${(error as Error).message}`, 'error');
  }
}

/** Runs `refresh` now and then again `intervalMs` after each run ends, while the tab can be seen. */
export async function poll(intervalMs: number, refresh: () => Promise<void>): Promise<void> {
  for (;;) {
    if (!document.hidden) await refresh();
    await new Promise((resolve) => setTimeout(resolve, intervalMs));
  }
}
