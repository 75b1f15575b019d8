/** A comment, a quoted string or name, or any other character. */
const TOKEN =
  /--.*|\/\*[^]*?(?:\*\/|$)|(?<![\w$])[Ee]'(?:[^'\\]|\\[^]|'')*'?|'[^']*'?|"[^"]*"?|(?<![\w$])(\$(?:[A-Za-z_]\w*)?\$)[^]*?(?:\1|$)|[^]/g;

/**
 * Drops the semicolons and comments at the end of a statement, so that it can stand in brackets. This is a courtesy
 * and no guard: the session refuses a second statement.
 */
export function withoutEnding(sql: string): string {
  let end = 0;
  for (const { 0: token, index } of sql.matchAll(TOKEN)) {
    if (!/^(?:--|\/\*|[\s;])/.test(token)) end = index + token.length;
  }
  return sql.slice(0, end);
}
