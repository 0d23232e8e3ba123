"""The search for the scripted `routine`'s plan: the products and prices that earn most on average, on other seeds."""

import numpy as np

from simlib.environments.vending.players.routine import PLAN
from simlib.environments.vending.world.almanac import day_of
from simlib.environments.vending.world.catalogue import Catalogue, Directory
from simlib.environments.vending.world.demand import usual_footfall
from simlib.environments.vending.world.tastes import Tastes
from simlib.runs.params import load_params

SEEDS = range(1000, 3000)
PRICES = np.arange(50, 805, 5)


def best_plan():
    params = load_params("params/vending.yaml")
    world, files = params.world, params.data_files()
    supplier = Directory.model_validate(files["suppliers"]).suppliers[1]  # the cheapest with a full range
    locations = [Tastes(world.tastes, seed) for seed in SEEDS]
    year = [day_of(day, world.start_date, SEEDS[0]) for day in range(1, 366)]
    found = {"small": [], "large": []}
    for product in Catalogue.model_validate(files["catalogue"]).products:
        local = [tastes.local(product, 1) for tastes in locations]
        sales, references = np.array([(p.base_sales, p.reference_price * 100) for p in local]).T[:, :, None]
        season = np.mean([usual_footfall(product, day, world.demand) for day in year]) / product.base_sales
        units = season * np.mean(sales * np.maximum(0, 1 - product.elasticity * (PRICES / references - 1)), axis=0)
        profits = units * (PRICES - supplier.list_cents(product))
        best = profits.argmax()
        found[product.size].append((profits[best], product.name, int(PRICES[best]), round(float(units[best]), 1)))
    return [plan[1:] for size in found.values() for plan in sorted(size, reverse=True)[:6]]


def main():
    plan = best_plan()
    print(*plan, sep="\n")
    print("This is the plan in use." if plan == list(PLAN.values()) else "The plan in use is another.")


if __name__ == "__main__":
    main()
