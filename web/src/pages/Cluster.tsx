import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import { useAddress } from "../address";
import { numberOf, type Row, rowsOf, textOf } from "../api";
import {
  byName,
  formatCount,
  formatDuration,
  formatTime,
  formatValue,
  plural,
  printable,
  words,
} from "../format";
import { Select, Tabs, TextFilter } from "../parts/controls";
import { Nodes } from "../parts/EventTable";
import { Loaded, Notice } from "../parts/Loaded";
import { healthSeconds, Page, useLatest, usePeriod } from "../parts/Page";
import { type Column, Table } from "../parts/Table";
import { type Tile, Tiles } from "../parts/Tiles";
import { Badge, Heading, Stat, toneOf } from "../parts/widgets";
import { LoadedPlots, Resolution, usePlots } from "../plots/LoadedPlots";
import { Outliers, splitTitle } from "../plots/PlotCard";
import { axisOf, stepOf } from "../plots/time";
import type { Plot, Plots, Sample } from "../types";

const usual = "3h";
/** Where no collector says whether a node is silent, it is so once its samples are this late. */
const silentAfter = 300;

/** A node that is off on purpose is neither silent nor reporting. */
interface NodeTile extends Tile {
  isReporting: boolean;
  /** Its figures are old, though its daemon may still report. */
  isLate: boolean;
}

function tilesOf(
  plots: Plots,
  plot: Plot | undefined,
  producers: Sample[] | undefined,
  until: number,
): NodeTile[] {
  const states = new Map<string, string>();
  for (const { label, values } of rowsOf(producers)) {
    // A node that one collector hears is not silent, whatever another says.
    const state = textOf(values.state);
    if (state && state !== "moved" && states.get(label) !== "reporting") states.set(label, state);
  }
  const axis = axisOf(plots);
  const places = new Map(plots.nodes.map((node, index) => [node, index]));
  const lost = [...states]
    .filter(([node, state]) => state === "silent" && !places.has(node))
    .map(([node]) => node);
  const nodes = lost.length > 0 ? [...plots.nodes, ...lost].sort(byName) : plots.nodes;
  return nodes.map((node) => {
    const place = places.get(node) ?? -1;
    const lastSeen = axis.since + (plots.seen?.[place] ?? 0) * stepOf(axis);
    const isLate = Math.min(axis.until, until) - lastSeen > silentAfter;
    const state = states.get(node);
    return {
      node,
      value: isLate || state === "exempt" ? null : (plot?.latest?.[place] ?? null),
      isSilent: state ? state === "silent" : isLate,
      isReporting: state ? state === "reporting" : !isLate,
      isLate,
    };
  });
}

/** Two collectors may tell of one alert. */
function alertsOf(samples: Sample[] | undefined): Row[] {
  const key = ({ values }: Row): string =>
    JSON.stringify([values.rule, values.nodes, values.message]);
  const rank = ({ values }: Row): number => (values.severity === "critical" ? 0 : 1);
  return [...new Map(rowsOf(samples).map((row) => [key(row), row])).values()].sort(
    (one, other) => rank(one) - rank(other),
  );
}

const alertColumns: Column<Row>[] = [
  {
    title: "Alert",
    cell: ({ values }) => (
      <Badge tone={toneOf(textOf(values.severity))}>{words(textOf(values.rule))}</Badge>
    ),
  },
  { title: "Nodes", cell: ({ values }) => <Nodes list={textOf(values.nodes)} /> },
  {
    title: "For",
    cell: ({ values }) => formatValue(numberOf(values.age), "seconds"),
    kind: "number",
  },
  { title: "Message", cell: ({ values }) => printable(textOf(values.message)), kind: "wraps" },
];

function Summary({
  plots,
  tiles,
  firing,
}: {
  plots: Plots;
  tiles: NodeTile[];
  firing: number | undefined;
}): JSX.Element {
  const silent = tiles.filter((tile) => tile.isSilent).length;
  const reporting = tiles.filter((tile) => tile.isReporting);
  const current = new Set(reporting.filter((tile) => !tile.isLate).map((tile) => tile.node));
  const figure = (plot: Plot): JSX.Element => {
    const values = (plot.latest ?? []).filter(
      (value, place): value is number => value !== null && current.has(plots.nodes[place] ?? ""),
    );
    const total = values.length > 0 ? values.reduce((sum, value) => sum + value) : null;
    const isMean = plot.unit === "percent";
    return (
      <Stat
        key={plot.name}
        label={splitTitle(plot)[0]}
        value={formatValue(isMean && total ? total / values.length : total, plot.unit)}
        detail={`${isMean ? "mean" : "total"} of ${plural(values.length, "node")}`}
      />
    );
  };
  return (
    <dl class="stats">
      <Stat
        label="Nodes reporting"
        value={formatCount(reporting.length)}
        detail={`${formatCount(silent)} silent`}
        tone={silent > 0 && "critical"}
      />
      <Stat label="Alerts firing" value={formatCount(firing)} tone={Boolean(firing) && "warning"} />
      {plots.plots
        .filter(({ name }) => ["cpu_busy", "gpu_busy", "memory_used", "power"].includes(name))
        .map(figure)}
    </dl>
  );
}

export function Cluster(): JSX.Element {
  const { view } = useAddress();
  const period = usePeriod(usual);
  const answer = usePlots(period, { detail: "latest" });
  const producers = useLatest("tessera_producers", period, healthSeconds, { metric: "state" });
  const alerts = useLatest("tessera_alerts", period, healthSeconds);
  const plots = answer.data;
  const plot = plots?.plots.find(({ name }) => name === view.figure) ?? plots?.plots[0];
  const states = producers.data?.length ? producers.data : undefined;
  const tiles = useMemo(
    () => (plots ? tilesOf(plots, plot, states, period.until) : []),
    [plots, plot, states, period],
  );
  const found = useMemo(
    () => tiles.filter(({ node }) => node.includes(view.find?.trim() ?? "")),
    [tiles, view.find],
  );
  const axis = plots && axisOf(plots);
  const count = alerts.data && alertsOf(alerts.data).length;
  // A collector writes its alerts only while there are some, so its other health must vouch for it.
  const firing = count === 0 && !states ? undefined : count;

  return (
    <Page title="Cluster" period={period} usual={usual}>
      <Loaded
        answer={answer}
        empty={plots && tiles.length === 0 && "No node has samples of a figure in this period."}
      >
        {(data) => (
          <>
            <Summary plots={data} tiles={tiles} firing={firing} />
            <Heading title="Nodes">
              {axis && data.is_of_rollups && (
                <small>
                  Means of the last step of {formatDuration(stepOf(axis))}, to{" "}
                  {formatTime(Math.min(axis.until, period.until), false)}
                </small>
              )}
              <TextFilter label="Find a node" name="find" />
              <Select
                label="Colour by"
                name="figure"
                value={plot?.name}
                options={data.plots.map((one) => [one.name, splitTitle(one)[0]])}
              />
            </Heading>
            <Tiles tiles={found} unit={plot?.unit ?? ""} maximum={plot?.maximum ?? null} />
          </>
        )}
      </Loaded>
      {producers.error && <Loaded answer={producers}>{() => null}</Loaded>}
      <div class="pair">
        <section>
          <Heading title="Firing alerts" />
          <Loaded
            answer={alerts}
            empty={
              count === 0 &&
              (states || !producers.data
                ? "No alert is firing."
                : "No collector has told of its alerts at this time.")
            }
          >
            {(samples) => <Table columns={alertColumns} items={alertsOf(samples)} />}
          </Loaded>
        </section>
        {plot && (
          <section>
            <Heading title="Outliers">
              <small>{splitTitle(plot)[0]}, over the period</small>
            </Heading>
            {plot.outliers.length > 0 ? (
              <div class="card table">
                <Outliers plot={plot} />
              </div>
            ) : (
              <Notice>No node is far from the others.</Notice>
            )}
          </section>
        )}
      </div>
      {plot && (
        <>
          <Heading title="Over time">
            <Resolution plots={plots} />
            <Tabs
              label="Lines"
              name="lines"
              options={[
                ["", "Totals"],
                ["spread", "Spread of nodes"],
              ]}
            />
          </Heading>
          <LoadedPlots answer={{ ...answer, notes: [] }} asTotal={view.lines !== "spread"} />
        </>
      )}
    </Page>
  );
}
