import { createServer } from 'node:http';

const [port, body = ''] = process.argv.slice(2);
const headers = ['content-type', 'application/json', 'content-length', String(body.length)];

createServer((_request, response) => response.writeHead(200, headers).end(body)).listen(Number(port), '127.0.0.1');
