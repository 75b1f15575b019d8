import { InputError, type Problem } from './problem.ts';
import { quote } from './spelling.ts';
import type { Variables } from './variables.ts';

const MAX_PROBLEMS = 200;

/** The state of reading one contract. Readers record a fault and carry on, so that one run reports them all. */
export class Reading {
  readonly variables: Variables;
  readonly #file: string;
  // Keyed by their text, because a part with several aliases is read once for each.
  readonly #problems = new Map<string, Problem>();
  readonly #warnings = new Map<string, Problem>();
  readonly #names = new Map<string, number>();
  #missing: string[] | undefined;

  constructor(file: string, variables: Variables) {
    this.#file = file;
    this.variables = variables;
  }

  refuse(line: number, message: string, remedy: string): void {
    this.#problems.set(`${line} ${message}`, { file: this.#file, line, message, remedy });
    if (this.#problems.size < MAX_PROBLEMS) return;
    const last = {
      file: this.#file,
      message: `Reading stopped at ${MAX_PROBLEMS} problems.`,
      remedy: 'Mend these first.',
    };
    throw new InputError([...inOrder(this.#problems), last]);
  }

  warn(line: number, message: string, remedy: string): void {
    this.#warnings.set(`${line} ${message}`, { file: this.#file, line, message, remedy });
  }

  /** Refuses a second use of `name` for the same `purpose`. */
  claim(purpose: string, name: string, line: number): void {
    const first = this.#names.get(`${purpose}:${name}`);
    if (first === undefined) this.#names.set(`${purpose}:${name}`, line);
    else this.refuse(line, `The ${purpose} ${quote(name)} is already used on line ${first}.`, 'Rename or remove one.');
  }

  lacksVariable(line: number, name: string): void {
    if (this.#missing) this.#missing.push(name);
    else this.refuse(line, `The variable \${${name}} has no value.`, variableRemedy(name));
  }

  /** Runs `read`, returning the variables that it lacked instead of refusing the contract for them. */
  toleratingVariables<Result>(read: () => Result): { result: Result; missing: string[] } {
    const missing: string[] = (this.#missing = []);
    const result = read();
    this.#missing = undefined;
    return { result, missing };
  }

  /** The warnings, if nothing was refused. */
  finish(): Problem[] {
    if (this.#problems.size > 0) throw new InputError(inOrder(this.#problems));
    return inOrder(this.#warnings);
  }
}

export function variableRemedy(name: string): string {
  return `Give it a default, as in \${${name}:-value}. Only commands such as "tripline check" read the environment.`;
}

function inOrder(problems: Map<string, Problem>): Problem[] {
  return [...problems.values()].sort((a, b) => (a.line ?? 0) - (b.line ?? 0));
}
