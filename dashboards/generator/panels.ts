import * as barchart from '@grafana/grafana-foundation-sdk/barchart';
import * as common from '@grafana/grafana-foundation-sdk/common';
import * as dashboard from '@grafana/grafana-foundation-sdk/dashboard';
import * as prometheus from '@grafana/grafana-foundation-sdk/prometheus';
import * as stat from '@grafana/grafana-foundation-sdk/stat';
import * as table from '@grafana/grafana-foundation-sdk/table';
import * as timeseries from '@grafana/grafana-foundation-sdk/timeseries';
import * as units from '@grafana/grafana-foundation-sdk/units';

export const DATASOURCE: common.DataSourceRef = { type: 'prometheus', uid: '${datasource}' };

/** How a number is shown. */
export interface Look {
  unit?: string;
  decimals?: number;
  /** The colour of the lowest values, then each value from which another one holds. */
  colors?: [string, ...[number, string][]];
  /** The text and colour that stand for 0, 1 and so on. */
  words?: [string, string][];
}

const refId = (index: number): string => 'ABCDEFGH'.charAt(index);

export function query(expression: string, index = 0): prometheus.DataqueryBuilder {
  return new prometheus.DataqueryBuilder()
    .datasource(DATASOURCE)
    .editorMode(prometheus.QueryEditorMode.Code)
    .refId(refId(index))
    .expr(expression);
}

const rowsOf = (expression: string, index = 0): prometheus.DataqueryBuilder =>
  query(expression, index).instant().format(prometheus.PromQueryFormat.Table);

function thresholds([base, ...steps]: Look['colors'] = ['text']): dashboard.ThresholdsConfigBuilder {
  return new dashboard.ThresholdsConfigBuilder()
    .mode(dashboard.ThresholdsMode.Absolute)
    .steps([{ value: null, color: base }, ...steps.map(([value, color]) => ({ value, color }))]);
}

function mappings(words: Look['words']): dashboard.ValueMapping[] {
  if (!words) return [];
  const options = Object.fromEntries(words.map(([text, color], index) => [index, { text, color, index }]));
  return [{ type: dashboard.MappingType.ValueToText, options }];
}

const fixed = (color: string): dashboard.FieldColorBuilder =>
  new dashboard.FieldColorBuilder().mode(dashboard.FieldColorModeId.Fixed).fixedColor(color);

export function figure(title: string, description: string, expression: string, look: Look = {}): stat.PanelBuilder {
  const panel = new stat.PanelBuilder()
    .title(title)
    .description(description)
    .datasource(DATASOURCE)
    .withTarget(query(expression).instant())
    .reduceOptions(new common.ReduceDataOptionsBuilder().calcs(['lastNotNull']))
    .graphMode(common.BigValueGraphMode.None)
    .unit(look.unit ?? units.Short)
    .thresholds(thresholds(look.colors))
    .mappings(mappings(look.words))
    .span(4)
    .height(4);
  return look.decimals === undefined ? panel : panel.decimals(look.decimals);
}

export interface Line {
  legend: string;
  expression: string;
  color?: string;
  dashed?: boolean;
  /** The legend of another line. The space down to it is shaded. */
  shadeTo?: string;
}

function lineStyle({ color, dashed, shadeTo }: Line): dashboard.DynamicConfigValue[] {
  const style: dashboard.DynamicConfigValue[] = [];
  if (color) style.push({ id: 'color', value: fixed(color).build() });
  if (dashed) style.push({ id: 'custom.lineStyle', value: { fill: 'dash', dash: [10, 10] } });
  if (shadeTo) style.push({ id: 'custom.fillBelowTo', value: shadeTo }, { id: 'custom.fillOpacity', value: 15 });
  return style;
}

export function graph(title: string, description: string, unit: string, lines: Line[]): timeseries.PanelBuilder {
  const panel = new timeseries.PanelBuilder()
    .title(title)
    .description(description)
    .datasource(DATASOURCE)
    .targets(lines.map(({ expression, legend }, index) => query(expression, index).range().legendFormat(legend)))
    .unit(unit)
    .min(0)
    .showPoints(common.VisibilityMode.Never)
    .legend(new common.VizLegendOptionsBuilder().showLegend(true))
    .tooltip(
      new common.VizTooltipOptionsBuilder().mode(common.TooltipDisplayMode.Multi).sort(common.SortOrder.Descending),
    )
    .span(12)
    .height(8);
  for (const line of lines) if (lineStyle(line).length > 0) panel.overrideByName(line.legend, lineStyle(line));
  return panel;
}

export interface Column extends Look {
  title: string;
  expression: string;
}

function columnStyle({ unit = units.Short, decimals, colors, words }: Column): dashboard.DynamicConfigValue[] {
  const style: dashboard.DynamicConfigValue[] = [{ id: 'unit', value: unit }];
  if (decimals !== undefined) style.push({ id: 'decimals', value: decimals });
  if (colors) style.push({ id: 'thresholds', value: thresholds(colors).build() });
  if (words) style.push({ id: 'mappings', value: mappings(words) });
  if (colors ?? words) style.push({ id: 'custom.cellOptions', value: { type: common.TableCellDisplayMode.ColorText } });
  return style;
}

const capitalized = (word: string): string => word.charAt(0).toUpperCase() + word.slice(1);

/** Drops the time, and gives the other fields their order and their titles. */
function arrange(titles: [field: string, title: string][]): dashboard.DataTransformerConfig {
  const indexByName = Object.fromEntries(titles.map(([field], index) => [field, index]));
  return {
    id: 'organize',
    options: { excludeByName: { Time: true }, indexByName, renameByName: Object.fromEntries(titles) },
  };
}

const TO_CONTRACT =
  '/d/tripline-contract?var-contract=${__value.raw:percentencode}&${datasource:queryparam}&${job:queryparam}&${__url_time_range}';

/** A row for each combination of `labels`, which every column's query must give. It is sorted by the first column. */
export function grid(
  title: string,
  description: string,
  labels: string[],
  columns: [Column, ...Column[]],
): table.PanelBuilder {
  // Grafana calls the value `Value` when only one query has an answer, and `Value #A` and so on otherwise.
  const titles: [string, string][] = [
    ...labels.map((label): [string, string] => [label, capitalized(label)]),
    ['Value', columns[0].title],
    ...columns.map((column, index): [string, string] => [`Value #${refId(index)}`, column.title]),
  ];
  const panel = new table.PanelBuilder()
    .title(title)
    .description(description)
    .datasource(DATASOURCE)
    .targets(columns.map(({ expression }, index) => rowsOf(expression, index)))
    .transformations([{ id: 'merge', options: {} }, arrange(titles)])
    .sortBy([new common.TableSortByFieldStateBuilder().displayName(columns[0].title).desc(false)])
    .thresholds(thresholds())
    .span(12)
    .height(9);
  for (const column of columns) panel.overrideByName(column.title, columnStyle(column));
  if (labels.includes('contract')) {
    panel.overrideByName('Contract', [{ id: 'links', value: [{ title: 'Open the contract', url: TO_CONTRACT }] }]);
  }
  return panel;
}

export function monthlyBars(title: string, description: string, expression: string): barchart.PanelBuilder {
  return new barchart.PanelBuilder()
    .title(title)
    .description(description)
    .datasource(DATASOURCE)
    .withTarget(rowsOf(expression))
    .withTransformation({ id: 'sortBy', options: { sort: [{ field: 'month', desc: false }] } })
    .withTransformation(
      arrange([
        ['month', 'Month'],
        ['Value', title],
      ]),
    )
    .xField('Month')
    .colorScheme(fixed('orange'))
    .decimals(0)
    .min(0)
    .span(12)
    .height(9);
}
