/** The SQL fragments in which engines differ. */
export interface Dialect {
  readonly name: string;
  identifier(name: string): string;
  literal(text: string): string;
}
