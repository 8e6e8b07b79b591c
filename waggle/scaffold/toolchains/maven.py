"""Knows Maven projects. They build offline, from the artifacts that the user has already fetched."""

import os

from waggle.scaffold.toolchains.base import Project, Recipe


def recipe(project: Project) -> Recipe | None:
    if "pom.xml" not in project.workspace:
        return None
    # The rest of ~/.m2 stays hidden, because settings.xml may hold passwords. Without that file Maven would distrust
    # what came from a mirror, unless it cannot find its records of where each artifact came from.
    repository = os.path.expanduser("~/.m2/repository")
    env = {"MAVEN_OPTS": f"-Dmaven.repo.local={repository} -Daether.enhancedLocalRepository.trackingFilename=none"}
    env |= {"JAVA_HOME": home} if (home := os.environ.get("JAVA_HOME")) else {}
    return Recipe(
        "Maven and a JDK",
        ["mvn", "java"],
        builds_the_edits=project.edits(".java", ".kt", ".scala"),
        build=f"mvn -o -B -q {'package -DskipTests' if '.jar' in project.timed else 'compile'}",
        check="mvn -o -B test" if any("src/test/" in name for name in project.workspace) else None,
        readable=[repository, *filter(None, [home])],
        env=env,
    )
