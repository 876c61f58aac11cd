// All that the generator needs of Node.js.
declare module 'node:fs' {
  export function writeFileSync(path: string, text: string): void;
}
