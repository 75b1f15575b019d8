/** Something wrong with a file that a user wrote. */
export interface Problem {
  file: string;
  line?: number;
  /** What is wrong. */
  message: string;
  /** What to do about it. */
  remedy?: string;
}

export function formatProblem({ file, line, message, remedy }: Problem): string {
  return `${file}${line === undefined ? '' : `:${line}`}: ${message}${remedy ? ` ${remedy}` : ''}`;
}

/** Bad input: the user can mend it, and the message says how. */
export class InputError extends Error {
  readonly problems: Problem[];

  constructor(problems: Problem[] | string) {
    super(typeof problems === 'string' ? problems : problems.map(formatProblem).join('\n'));
    this.problems = typeof problems === 'string' ? [] : problems;
  }
}
