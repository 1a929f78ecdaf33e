import axios from 'axios';

/** Not `fetch`, which refuses some ports that --port-offset can reach, such as 6000. */
export const get = (url: string): Promise<unknown> => axios.get(url, { proxy: false, timeout: 15_000 });
