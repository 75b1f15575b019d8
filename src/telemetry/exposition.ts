export type Labels = Record<string, string>;

/** Adds one sample. What was not measured gets none. */
export type Gauge = (labels: Labels, value: number | boolean | null | undefined) => void;

/**
 * The dashboards put their variables between backticks, the one way that holds in every version of Grafana. PromQL
 * cannot escape a backtick there, so a label has the look-alike U+02CB in its place.
 */
const ESCAPES: Record<string, string> = { '\\': '\\\\', '"': '\\"', '\n': '\\n', '`': '\u02cb' };

const escape = (text: string): string => text.replace(/[\\"\n`]/g, (character) => ESCAPES[character] ?? character);

/**
 * Gauges in Prometheus's text format, each sample written once. prom-client indexes every sample so that it can be
 * changed later, which would hold up the event loop over twice as long for a large fleet.
 */
export class Exposition {
  readonly #families: string[][] = [];

  gauge(name: string, help: string): Gauge {
    return this.#family(name, help, 'gauge');
  }

  /** For a total that the store keeps. */
  counter(name: string, help: string): Gauge {
    return this.#family(name, help, 'counter');
  }

  #family(name: string, help: string, type: string): Gauge {
    const lines = [`# HELP ${name} ${help}\n# TYPE ${name} ${type}\n`];
    this.#families.push(lines);
    return (labels, value) => {
      if (value === null || value === undefined) return;
      const pairs = Object.entries(labels).map(([label, text]) => `${label}="${escape(text)}"`);
      lines.push(`${name}${pairs.length > 0 ? `{${pairs.join(',')}}` : ''} ${Number(value)}\n`);
    };
  }

  text(): string {
    return this.#families.map((lines) => lines.join('')).join('');
  }
}
